"""An evaluation report as one HTML file, which loads nothing else."""

from typing import Any

from jinja2 import Environment, PackageLoader


def report_page(report: dict[str, Any], title: str, relation_names: dict[str, str]) -> str:
    relations = sorted(report["relations"].items(), key=lambda item: -item[1]["rankings"])
    environment = Environment(loader=PackageLoader("kgc.eval", "."), autoescape=True, trim_blocks=True)
    return environment.get_template("page.html").render(
        report=report, title=title, relations=relations, names=relation_names
    )
