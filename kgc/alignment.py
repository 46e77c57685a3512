"""Entity alignment, from users' graphs to their links."""

from functools import partial
from os import PathLike
from typing import Any, get_args

import numpy as np
import polars as pl
import torch

from kgc.choices import AlignmentMethod
from kgc.errors import InputError
from kgc.eval.links import link_quality
from kgc.eval.reliability import reliability
from kgc.graph import Ints, among
from kgc.hardware import flushing_denormals, prepare_device, reusing_freed_memory
from kgc.io.benchmarks import locate
from kgc.io.formats import Tabular
from kgc.io.graph_pairs import read_graph_pair
from kgc.io.graphs import Source
from kgc.io.inspection import warnings
from kgc.io.links import numbered_links, some_links
from kgc.matching.assignment import accepted
from kgc.matching.embedding import align_by_embedding
from kgc.matching.gcn import gcn_view
from kgc.matching.results import Alignment, Named, links_of
from kgc.matching.rounds import align_in_rounds
from kgc.matching.rrea import rrea_view
from kgc.matching.sides import side_of
from kgc.matching.task import FEWEST_HELD_OUT, HELD_OUT_SHARE, Outcome, Side, Task
from kgc.progress import log


def align(
    left: Tabular,
    right: Tabular | None = None,
    *,
    seeds: Tabular | None = None,
    reference: Tabular | None = None,
    method: AlignmentMethod = "default",
    text: bool = True,
    seed: int = 0,
    device: str | None = None,
) -> Alignment:
    """Say which entities of two graphs are the same. `seeds` are known links, and a `reference` only measures.

    One DBP15K or OpenEA folder stands for both graphs, and for the links that are not given.
    With `text=False` it reads only the facts, and downloads nothing.
    """
    if method not in get_args(AlignmentMethod):
        raise InputError(f"the method must be {' or '.join(get_args(AlignmentMethod))}, not {method!r}")
    chosen = prepare_device(device)
    if right is not None:
        sources = [Source.read(graph, "train", ["valid"]) for graph in (left, right)]
    elif isinstance(left, str | PathLike):
        *sources, own_seeds, own_reference = read_graph_pair(locate(left), seed)
        seeds, reference = own_seeds if seeds is None else seeds, own_reference if reference is None else reference
    else:
        raise InputError("a second graph is needed")
    return align_sources(sources[0], sources[1], seeds, reference, method, text, seed, chosen)


def align_sources(
    left: Source,
    right: Source,
    seeds: Tabular | None,
    reference: Tabular | None,
    method: AlignmentMethod,
    text: bool,
    seed: int,
    device: torch.device,
) -> Alignment:
    notes = warnings(left) + warnings(right)
    for source in left, right:
        source.required("train")
    sides = side_of(left, text), side_of(right, text)
    own, other = (Named(side.graph.entities.ids, side.graph.entities.names) for side in sides)
    task = Task(
        *sides, _one_to_one(numbered_links(seeds, own.ids, other.ids, "seeds", "an entity", notes), sides, notes)
    )
    truth = numbered_links(reference, own.ids, other.ids, "reference links", "an entity", notes)
    if not len(task.seeds) and (method != "default" or not all(any(side.names + side.texts) for side in sides)):
        nameless = "a graph has no names to start from" if text else "names are turned off"
        cause = nameless if method == "default" else f"the {method} method learns from them"
        raise InputError(f"seed links are needed, since {cause}")
    if HELD_OUT_SHARE * len(task.seeds) < FEWEST_HELD_OUT:
        fewest = round(FEWEST_HELD_OUT / HELD_OUT_SHARE)
        notes.append(f"with fewer than {fewest} seeds the weights are fixed, and the confidences are not calibrated")
    for note in notes:
        log.warning(note)

    outcome = _outcome(task, method, seed, device)
    found = accepted(outcome.pairs, outcome.chances)
    report: dict[str, Any] = {"seeds": len(task.seeds), "matches": int(found.sum()), "notes": notes}
    report["unmatched"] = {
        name: len(side) - len(task.seeds) - int(found.sum())
        for name, side in zip(("left", "right"), sides, strict=True)
    }
    if len(truth := truth[~among(truth, task.seeds)]):
        report["reference"] = _measured(outcome.pairs.rows[found], outcome.chances[found], truth)
    links = links_of(outcome.pairs, outcome.chances, found, own, other, task.seeds)
    return Alignment(links, report, task.left.graph, task.right.graph)


def _outcome(task: Task, method: AlignmentMethod, seed: int, device: torch.device) -> Outcome:
    rng = np.random.default_rng(seed)
    torch.manual_seed(seed)
    with flushing_denormals(), reusing_freed_memory():
        if method == "default":
            return align_in_rounds(task, rng, device)
        embed = partial(gcn_view, device=device) if method == "gcn" else partial(rrea_view, device=device)
        return align_by_embedding(task, embed, method == "rrea", rng)


def _one_to_one(seeds: Ints, sides: tuple[Side, Side], notes: list[str]) -> Ints:
    clashing = (np.bincount(seeds[:, 0])[seeds[:, 0]] > 1) | (np.bincount(seeds[:, 1])[seeds[:, 1]] > 1)
    if clashing.any():
        ids = [
            pl.Series(side.graph.entities.ids).gather(own) for side, own in zip(sides, seeds[clashing].T, strict=True)
        ]
        cause = f"contradict each other by giving an entity two partners, such as {some_links(pl.DataFrame(ids))}"
        notes.append(f"left out {clashing.sum():,} seeds that {cause}")
    return seeds[~clashing]


def _measured(found: Ints, chances: np.ndarray, truth: Ints) -> dict[str, float]:
    judged = np.isin(found[:, 0], truth[:, 0]) | np.isin(found[:, 1], truth[:, 1])
    calibration = reliability(chances[judged], among(found[judged], truth))
    return link_quality(found, truth) | {"calibration_error": calibration["error"]}
