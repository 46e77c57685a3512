"""The manual's examples run, with a tiny language model and short times. tests/server has `kgc serve`."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

import kgc
from kgc.demo import GRAPH

ROOT = Path(__file__).parents[1]
PAGES = sorted({ROOT / "README.md", *ROOT.glob("docs/*.md")})
TOWNS = """@prefix : <http://example.org/> .
:Berlin a :City ; :in :Germany . :Bern a :City ; :in :Switzerland . :Germany a :Country .
"""


@pytest.fixture
def files(tmp_path, monkeypatch, trained):
    """Those that the examples name."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(GRAPH, "kgc/demo")
    shutil.copytree(trained, "model")
    shutil.copy(GRAPH / "train.tsv", "facts.csv")
    shutil.copy(GRAPH / "test.tsv", "test.csv")
    Path("ours.csv").write_text("Q64,lies in,Q183\nQ70,lies in,Q39\n")
    Path("known.tsv").write_text("Q64\thttp://example.org/Berlin\n")
    Path("ours.tsv").write_text("Cities\tLisbon\nCities\tBern\nCountries\tPortugal\n")
    Path("theirs.ttl").write_text(TOWNS)


@pytest.mark.usefixtures("files")
@pytest.mark.parametrize(
    "page", ["README.md", *(f"docs/{name}.md" for name in ("usage", "alignment", "classes", "serving"))]
)
def test_the_examples_run(page, run, tiny_llama, monkeypatch):
    monkeypatch.setattr("kgc.finetuning.default_base", lambda device: str(tiny_llama))
    monkeypatch.setattr("kgc.finetuning.DEFAULT_TIME_ON_CPU", "2s")
    ran = 0
    for language, code in re.findall(r"```(sh|python)\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL):
        code = re.sub(r"\b\d+m\b", "4s", re.sub(r"(HuggingFaceTB|meta-llama)/[\w.-]+", str(tiny_llama), code))
        if language == "python":
            exec(code, {"kgc": kgc})
        for line in re.findall(r"^kgc (?!serve)(.*)", code, re.MULTILINE):
            run(*shlex.split(line, comments=True))
            ran += 1
        ran += language == "python"
    assert ran > 1


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        titles = re.findall(r"^#+ (.*)", (page.parent / target if target else page).read_text("utf-8"), re.MULTILINE)
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]
