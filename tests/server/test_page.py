"""The page, in a real browser."""

import shutil
from dataclasses import replace

import pytest
from playwright.sync_api import expect, sync_playwright
from servers import service

import kgc

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
MARKUP = "<img src=x onerror=alert(1)><b>Spain</b></s>"
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="there is no chromium on the PATH")


@pytest.fixture(scope="module")
def model(tuned):
    model = kgc.load(tuned).model
    entities = model.split.graph.entities
    entities = replace(entities, names=[MARKUP if name == "Spain" else name for name in entities.names])
    return kgc.Completer(
        replace(model, split=replace(model.split, graph=replace(model.split.graph, entities=entities)))
    )


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def page(browser):
    with browser.new_page() as page:
        faults = []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda request: request.url.startswith("http://127.0.0.1:") or faults.append(request.url))
        yield page
    assert not faults


def test_a_person_picks_a_name_and_a_relation_and_sees_what_python_gives(model, page):
    answers = model.complete("Portugal", relation="borders", trace=True, explain=True).answers
    with service(model) as client:
        page.goto(str(client.base_url))
        page.get_by_label("Entity").first.press_sequentially("portu")
        page.get_by_role("option", name="Portugal").first.click()
        page.get_by_role("option", name="borders").click()
        expect(page.locator("tbody bdi")).to_have_text([answer.name for answer in answers])
        expect(page.locator("th")).to_have_text(["Answer", "Confidence", "Retrieval", "Refinement", "Language model"])
        expect(page.locator(".confidence").first).to_have_text(f"{answers[0].confidence:.1%}")
        ranks = [int(cell.split()[-1]) for cell in page.locator("td.number").all_inner_texts()]
        assert ranks == [standing.rank for answer in answers for standing in answer.trace]
        assert MARKUP in page.locator("tbody").inner_text()
        page.get_by_text("Evidence").first.click()
        expect(page.locator("details[open] li")).to_have_text([reason.text for reason in answers[0].evidence])

        page.locator("#entity").fill("<img")
        expect(page.locator("#entity-options bdi")).to_have_text([MARKUP])
        page.keyboard.press("ArrowDown")
        page.keyboard.press("Enter")
        page.locator("#given").select_option("tail")
        expect(page.locator("h2")).to_have_text(f"(?, borders, {MARKUP})")
        expect(page.locator("img, b")).to_have_count(0)


def test_it_asks_for_the_token_and_shows_errors(model, page):
    with service(model, token="sesame") as client:
        page.goto(str(client.base_url))
        for token, message in ("wrong", "That is not the token."), ("sesame", ""):
            page.locator("#token").fill(token)
            page.get_by_role("button", name="Use token").click()
            expect(page.get_by_role("status")).to_have_text(message)
        page.locator("#relation").fill("borders")
        page.locator("#entity").fill("<b>Atlantis</b>")
        page.keyboard.press("Enter")
        expect(page.get_by_role("status")).to_contain_text("unknown entity '<b>Atlantis</b>'")
