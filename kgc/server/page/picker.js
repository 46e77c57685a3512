import { element } from "./elements.js";

// Make an input a combobox. Returns a function that gives the id that was picked, or else what was typed.
export function picker(input, search, onPick) {
  const list = element("ul", "");
  let matches = [], active = -1, picked = null, latest = 0;
  Object.assign(list, { id: `${input.id}-options`, role: "listbox", tabIndex: -1 });
  Object.assign(input, { role: "combobox", ariaAutoComplete: "list" });
  input.setAttribute("aria-controls", list.id);
  input.closest(".picker").append(list);

  function show(found) {
    matches = found;
    list.replaceChildren(...found.map(option));
    list.hidden = !found.length;
    input.ariaExpanded = String(!list.hidden);
    activate(-1);
  }

  function option(match, place) {
    const detail = [match.id === match.name ? "" : match.id, match.description].filter(Boolean).join(" · ");
    const item = element("li", "", element("bdi", "", match.name), element("small", "", detail));
    return Object.assign(item, { id: `${list.id}-${place}`, role: "option", onclick: () => pick(match) });
  }

  function activate(place) {
    active = place;
    [...list.children].forEach((item, each) => (item.ariaSelected = String(each === place)));
    input.setAttribute("aria-activedescendant", list.children[place]?.id ?? "");
    list.children[place]?.scrollIntoView({ block: "nearest" });
  }

  function close() {
    latest++; // a reply that is on its way must not open it again
    show([]);
  }

  function pick(match) {
    picked = match;
    input.value = match.name;
    close();
    onPick();
  }

  async function suggest() {
    const turn = ++latest;
    const found = await search(picked ? "" : input.value);
    if (turn === latest) show(found);
  }

  input.oninput = () => ((picked = null), suggest());
  input.onfocus = input.onclick = suggest;
  input.onblur = close;
  input.form.addEventListener("submit", close);
  list.onmousedown = (event) => event.preventDefault(); // the input keeps the focus
  input.onkeydown = (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step && matches.length) activate(active < 0 && step < 0 ? matches.length - 1 : (active + step + matches.length) % matches.length);
    else if (event.key === "Enter" && active >= 0) pick(matches[active]);
    else if (event.key === "Escape") close();
    else return;
    event.preventDefault();
  };
  close();
  return () => picked?.id ?? input.value;
}
