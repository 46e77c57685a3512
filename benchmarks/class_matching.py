"""Class matching: MODE...

`default` and `kgmatcher` time the command on both OAEI tasks. `removed` takes 30% of each side's classes away, and
counts every pair outside the reference as wrong. `opaque` hides the classes' names, and `balance` then compares
KGMatcher+'s strategies. `large` generates two graphs, in RDF/XML.
"""

import json
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Annotated, get_args

import numpy as np
import polars as pl
import typer
from commands import measured

from kgc.budget import Budget
from kgc.candidates import Floats
from kgc.choices import Balance, ClassMethod
from kgc.class_matching import judge
from kgc.encoders.sentences import ENCODER, encode_texts
from kgc.eval.links import link_quality
from kgc.graph import Ints, among
from kgc.hardware import prepare_device
from kgc.io.classes import RDFS, Classes, read_classes
from kgc.io.links import numbered_links
from kgc.io.rdf import TYPE
from kgc.matching.classes.profiles import Profile

OAEI, UNEVEN = ("oaei-commonkg/nell-dbpedia", "oaei-commonkg/yago-wikidata"), "nell995-db111k"
KEPT_SHARE, DRAWS = 0.7, 5
CLASSES, INSTANCES = 300, 2_000_000
QUALITY = "precision {precision:.3f}, recall {recall:.3f}, F1 {f1:.3f}"
known_vectors: dict[str, Floats] = {}


def encode(texts: list[str]) -> Floats:
    if new := sorted(set(texts) - known_vectors.keys()):
        known_vectors.update(zip(new, encode_texts(new, Budget(), prepare_device(), ENCODER).numpy(), strict=True))
    return np.stack([known_vectors[text] for text in texts])


def files(task: str, data: Path) -> list[Path]:
    return [next((data / task).glob(pattern)) for pattern in ("source*", "target*", "reference.tsv")]


def read(task: str, data: Path) -> tuple[Classes, Classes, Ints]:
    *graphs, reference = files(task, data)
    left, right = map(read_classes, graphs)
    return left, right, numbered_links(reference, left.ids, right.ids, "links", "a class", [])


def found(left: Classes, right: Classes, method: ClassMethod = "default", balance: Balance | None = None) -> Ints:
    verdict = judge(Profile.of(left), Profile.of(right), encode, method, balance, seed=0)
    return verdict.pairs.rows[verdict.found]


def command(title: str, paths: list[Path], method: str = "default") -> None:
    with tempfile.TemporaryDirectory() as folder:
        options = "--reference", paths[2], "--method", method, "--json", "-o", f"{folder}/links.jsonl"
        run = measured("match-classes", *paths[:2], *options)
    print(f"{title}, {method}: {QUALITY.format(**json.loads(run.output)['reference'])}; {run}", flush=True)


def removed(task: str, data: Path) -> None:
    (*graphs, truth), figures = read(task, data), []
    for rng in map(np.random.default_rng, range(DRAWS)):
        kept = [np.sort(rng.permutation(len(graph))[: round(KEPT_SHARE * len(graph))]) for graph in graphs]
        pairs = found(*map(only, graphs, kept, strict=True))
        pairs = np.stack([kept[0][pairs[:, 0]], kept[1][pairs[:, 1]]], 1)
        remaining = truth[np.isin(truth[:, 0], kept[0]) & np.isin(truth[:, 1], kept[1])]
        figures.append(2 * among(pairs, remaining).sum() / (len(pairs) + len(remaining)))
    print(f"{task}: F1 {np.mean(figures):.3f}, from {min(figures):.3f} to {max(figures):.3f}", flush=True)


def only(graph: Classes, kept: Ints) -> Classes:
    instances = graph.instances.filter(pl.col("class").is_in(kept))
    renumbered = instances.with_columns(pl.Series("class", np.searchsorted(kept, instances["class"])))
    return Classes([graph.ids[each] for each in kept], [graph.names[each] for each in kept], renumbered)


def opaque(task: str, data: Path, balances: tuple[Balance | None, ...]) -> None:
    *graphs, truth = read(task, data)
    left, right = (replace(graph, names=[[f"c{number}"] for number in range(len(graph))]) for graph in graphs)
    for balance in balances:
        pairs = found(left, right, "kgmatcher" if balance else "default", balance)
        print(f"{task}, {balance or 'default'}: {QUALITY.format(**link_quality(pairs, truth))}", flush=True)


def large(data: Path) -> None:
    """Class sizes follow Zipf's law. A name is three real words, of which one is typical of its class."""
    rng = np.random.default_rng(0)
    words = (
        read(UNEVEN, data)[1].instances["name"].str.extract_all("[A-Za-z]{4,}").explode().drop_nulls().unique().sort()
    )
    typical, shares = rng.integers(len(words), size=(CLASSES, 20)), 1 / np.arange(1, CLASSES + 1)
    with tempfile.TemporaryDirectory() as temporary:
        folder, ids = Path(temporary), {}
        for side in "left", "right":
            ids[side] = f"http://example.org/{side}/C" + pl.Series(rng.permutation(CLASSES)).cast(pl.String)
            classes = rng.choice(CLASSES, INSTANCES, p=shares / shares.sum())
            drawn = typical[classes, rng.integers(20, size=INSTANCES)], *rng.integers(len(words), size=(2, INSTANCES))
            names = words.gather(drawn[0]) + " " + words.gather(drawn[1]) + " " + words.gather(drawn[2])
            table = pl.DataFrame({"class": ids[side].gather(classes), "name": names})
            write_rdf(table.with_row_index(), folder / f"{side}.rdf")
        pl.DataFrame(ids).write_csv(folder / "reference.csv")
        command("generated", [folder / "left.rdf", folder / "right.rdf", folder / "reference.csv"])


def write_rdf(table: pl.DataFrame, path: Path) -> None:
    about = f"http://example.org/{path.stem}/i{{index}}"
    line = f'<rdf:Description rdf:about="{about}"><rdf:type rdf:resource="{{class}}"/><rdfs:label>{{name}}</rdfs:label>'
    with path.open("w") as file:
        file.write(f'<rdf:RDF xmlns:rdf="{TYPE.removesuffix("type")}" xmlns:rdfs="{RDFS}">')
        file.writelines(line.format_map(row) + "</rdf:Description>\n" for row in table.iter_rows(named=True))
        file.write("</rdf:RDF>")


def main(modes: list[str], data: Annotated[Path, typer.Option(envvar="KGC_DATA")]) -> None:
    for mode in modes:
        match mode:
            case "default" | "kgmatcher":
                for task in OAEI:
                    command(task, files(task, data), mode)
            case "removed":
                for task in OAEI:
                    removed(task, data)
            case "opaque":
                opaque(UNEVEN, data, (None,))
            case "balance":
                opaque(UNEVEN, data, get_args(Balance))
            case "large":
                large(data)
            case _:
                raise typer.BadParameter(f"{mode} is none of default, kgmatcher, removed, opaque, balance and large")


if __name__ == "__main__":
    typer.run(main)
