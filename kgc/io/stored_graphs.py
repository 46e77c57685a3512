"""The part of a model folder that is its graph."""

import hashlib
import io
from dataclasses import asdict, dataclass, field, replace

import numpy as np
import polars as pl

from kgc.graph import Graph, Ints, Split, Vocabulary, among
from kgc.io.contents import NO_FACTS, ROLES, Contents, details
from kgc.io.numbering import details_of, named

FOLD_COLUMNS = ["tail_query_fold", "head_query_fold"]


@dataclass(frozen=True)
class Remarks:
    """Facts that a model keeps beside its graph, by id, so that they outlast its numbering."""

    rejected: pl.DataFrame = field(default_factory=NO_FACTS.clone)  # never to be offered
    waiting: pl.DataFrame = field(default_factory=NO_FACTS.clone)  # of relations that it was not trained on


def graph_files(split: Split, remarks: Remarks) -> dict[str, bytes]:
    graph = split.graph
    files = {
        "entities.parquet": parquet(pl.DataFrame(asdict(graph.entities))),
        "relations.parquet": parquet(pl.DataFrame(asdict(graph.relations))),
        "facts.parquet": numbers_parquet(graph.facts, ROLES),
        "held_out.parquet": numbers_parquet(np.hstack([split.held_out, split.folds]), ROLES + FOLD_COLUMNS),
    }
    if len(graph.types):
        files["types.parquet"] = parquet(pl.DataFrame(asdict(graph.types)))
        files["typings.parquet"] = numbers_parquet(graph.typings, ["entity", "type"])
    return files | {f"{name}.parquet": parquet(facts) for name, facts in vars(remarks).items() if len(facts)}


def stored_graph(files: dict[str, bytes]) -> tuple[Split, Remarks]:
    def vocabulary(name: str) -> Vocabulary:
        return Vocabulary(**pl.read_parquet(files[f"{name}.parquet"]).to_dict(as_series=False))

    graph = Graph(vocabulary("entities"), vocabulary("relations"), numbers(files["facts.parquet"]))
    if "types.parquet" in files:
        graph = replace(graph, types=vocabulary("types"), typings=numbers(files["typings.parquet"]))
    held_out, folds = np.hsplit(numbers(files["held_out.parquet"]), [len(ROLES)])
    remarks = {
        name: pl.read_parquet(files[f"{name}.parquet"]) for name in vars(Remarks()) if f"{name}.parquet" in files
    }
    return Split(graph, held_out, folds), Remarks(**remarks)


def as_splits(split: Split, remarks: Remarks) -> dict[str, Contents]:
    """All that a model was given, in the form in which it can be trained on again."""
    graph = split.graph
    described = pl.concat([details_of(graph), details(pl.Series(graph.entities.ids), "row")])
    splits = {"train": Contents(pl.concat([named(graph.facts, graph), remarks.waiting]), described)}
    given = split.held_out[~among(split.held_out, graph.facts)]
    return splits | ({"valid": Contents(named(given, graph))} if len(given) else {})


def data_hash(split: Split) -> str:
    graph = split.graph
    texts = repr((graph.entities.ids, graph.entities.names, graph.entities.descriptions, graph.relations.ids))
    numbered = (rows.tobytes() for rows in (graph.facts, graph.typings, split.held_out))
    return hashlib.sha256(b"".join([texts.encode(), *numbered])).hexdigest()


def numbers(content: bytes) -> Ints:
    return np.ascontiguousarray(pl.read_parquet(content).to_numpy(), np.int64)


def numbers_parquet(rows: Ints, columns: list[str]) -> bytes:
    return parquet(pl.DataFrame(dict(zip(columns, rows.T.astype(np.int32), strict=True))))


def parquet(frame: pl.DataFrame) -> bytes:
    frame.write_parquet(buffer := io.BytesIO())
    return buffer.getvalue()
