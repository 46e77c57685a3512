import { element } from "./elements.js";
import { picker } from "./picker.js";

const $ = (selector) => document.querySelector(selector);
const STAGES = { retrieval: "Retrieval", refine: "Refinement", rerank: "Language model" };
let latest = 0;

async function call(path, body) {
  const headers = { "Content-Type": "application/json" };
  if ($("#token").value) headers.Authorization = `Bearer ${$("#token").value.trim()}`;
  const reply = await fetch(path, { method: body ? "POST" : "GET", headers, body: JSON.stringify(body) });
  if (reply.status === 401) {
    $("#access").hidden = false;
    throw new Error($("#token").value ? "That is not the token." : "Enter the token first.");
  }
  const content = await reply.json().catch(() => ({ error: `The service answered ${reply.status}.` }));
  if (!reply.ok) throw new Error(content.error);
  return content;
}

function say(text, kind = "") {
  Object.assign($("#message"), { textContent: text, className: kind });
}

async function lookup(kind, q, limit) {
  try {
    return (await call(`lookup?${new URLSearchParams({ kind, q, limit })}`)).matches;
  } catch (error) {
    say(error.message, "error");
    return [];
  }
}

const next = () => ($("#relation").value && $("#entity").value ? $("#query").requestSubmit() : $("#relation").focus());
const entity = picker($("#entity"), (text) => (text ? lookup("entity", text, 8) : []), next);
const relation = picker($("#relation"), (text) => lookup("relation", text, 500), next);
$("#given").onchange = next;

$("#access").onsubmit = (event) => {
  event.preventDefault();
  $("#access").hidden = true;
  say("");
  lookup("relation", "", 1);
};

$("#query").onsubmit = async (event) => {
  event.preventDefault();
  const turn = ++latest, given = $("#given").value;
  const asked = [$("#entity").value, $("#relation").value, "?"];
  say("Asking…");
  try {
    const completion = await call("complete", { [given]: entity(), relation: relation(), trace: true, explain: true });
    const health = await call("health");
    if (turn === latest) show(given === "head" ? asked : asked.reverse(), completion, health);
  } catch (error) {
    if (turn !== latest) return;
    $("#result").hidden = true;
    say(error.message, "error");
  }
};

function show(asked, { answers, stages, note }, health) {
  $("#result").hidden = !answers.length;
  say(answers.length ? (note ?? "") : "There is no candidate beyond the facts that the graph holds.");
  if (!answers.length) return;
  const titles = answers[0].trace.map(({ stage }) => element("th", "number", STAGES[stage]));
  $("h2").textContent = `(${asked.join(", ")})`;
  $("thead").replaceChildren(element("tr", "", element("th", "", "Answer"), element("th", "", "Confidence"), ...titles));
  $("tbody").replaceChildren(...answers.map(row));
  $("#stages").textContent = `Each stage's column has the rank after it, and the places gained or lost. ${absence(stages, health)}`;
}

function absence(stages, health) {
  if (stages.includes("rerank")) return "";
  if (health.status === "degraded") return "The language model is unavailable, so the other stages answered alone.";
  return health.stages.includes("rerank")
    ? "The language model was not asked, since it would hardly change this answer."
    : "This service answers without a language model.";
}

function row({ id, name, confidence, trace, evidence }) {
  const percent = confidence === null ? "unknown" : confidence < 0.001 ? "< 0.1%" : `${(100 * confidence).toFixed(1)}%`;
  const bar = Object.assign(element("progress", ""), { value: confidence ?? 0, ariaHidden: "true" });
  const ranks = trace.map(({ rank, score }, place) => {
    const gained = place ? trace[place - 1].rank - rank : 0;
    const change = element("span", gained > 0 ? "up" : "down", gained ? `(${gained > 0 ? "▲" : "▼"}${Math.abs(gained)}) ` : "");
    return Object.assign(element("td", "number", change, String(rank)), { title: `score ${score}` });
  });
  const named = element("td", "name", element("bdi", "", name), element("small", "", id === name ? "" : id), reasons(evidence));
  return element("tr", "", named, element("td", "confidence", bar, percent), ...ranks);
}

function reasons(evidence) {
  if (!evidence.length) return element("p", "", "No path or similar entity supports this.");
  const items = evidence.map(({ text }) => element("li", "", text));
  return element("details", "", element("summary", "", `Evidence (${items.length})`), element("ul", "", ...items));
}

lookup("relation", "", 1); // asks for the token at once, if one is needed
