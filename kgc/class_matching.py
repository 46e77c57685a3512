"""Class matching, from users' graphs to their links."""

from typing import Any, get_args

import numpy as np
import polars as pl
import torch

from kgc.budget import Budget
from kgc.candidates import Floats
from kgc.choices import Balance, ClassMethod
from kgc.encoders.sentences import ENCODER, encode_texts
from kgc.errors import InputError
from kgc.eval.links import link_quality
from kgc.hardware import prepare_device
from kgc.io.classes import Classes, read_classes
from kgc.io.formats import Tabular
from kgc.io.links import numbered_links
from kgc.matching.classes.default import match_by_default, shared_instances
from kgc.matching.classes.kgmatcher import match_by_kgmatcher
from kgc.matching.classes.profiles import Encode, Profile
from kgc.matching.classes.verdict import BOTH, Verdict
from kgc.matching.results import ClassLink, ClassMatches, Named, links_of
from kgc.progress import log

MOST_EXAMPLES = 3


def match_classes(
    left: Tabular,
    right: Tabular,
    *,
    reference: Tabular | None = None,
    method: ClassMethod = "default",
    balance: Balance | None = None,
    seed: int = 0,
    device: str | None = None,
) -> ClassMatches:
    """Say which classes of two graphs are the same. Each is an RDF file, or a table of class and instance name.

    A `reference` only measures. `balance` is how the kgmatcher method evens out the sizes of the classes.
    """
    if method not in get_args(ClassMethod):
        raise InputError(f"the method must be {' or '.join(get_args(ClassMethod))}, not {method!r}")
    if balance and balance not in get_args(Balance):
        raise InputError(f"the balance must be one of {', '.join(get_args(Balance))}, not {balance!r}")
    if balance and method != "kgmatcher":
        raise InputError("only the kgmatcher method takes a balance; the default reads a sample of each class")
    chosen = prepare_device(device)
    graphs, notes = (read_classes(left), read_classes(right)), list[str]()
    truth = numbered_links(reference, graphs[0].ids, graphs[1].ids, "reference links", "a class", notes)
    sides = Profile.of(graphs[0]), Profile.of(graphs[1])
    for name, side in zip(("left", "right"), sides, strict=True):
        if not any(side.labels.names):
            if side.sample.is_empty():
                raise InputError(f"the {name} graph's classes have only codes for names, and no instance has a name")
            notes.append(f"the {name} graph's classes have codes for names, so only their instances tell what they are")
    for note in notes:
        log.warning(note)

    def encode(texts: list[str]) -> Floats:
        vectors = encode_texts(texts, Budget(), chosen, ENCODER)
        if vectors is None and method == "kgmatcher":
            raise InputError(f"the kgmatcher method needs {ENCODER}, which cannot be loaded")
        if vectors is None:
            notes.append(f"{ENCODER} cannot be loaded, so only spellings and shared instances were compared")
        return np.zeros((len(texts), 1), np.float32) if vectors is None else vectors.numpy()

    verdict = judge(*sides, encode, method, balance, seed)
    matches = int(verdict.found.sum())
    unmatched = {"left": len(graphs[0]) - matches, "right": len(graphs[1]) - matches}
    report: dict[str, Any] = {"matches": matches, "unmatched": unmatched, "notes": notes}
    if len(truth):
        report["reference"] = link_quality(verdict.pairs.rows[verdict.found], truth)
    return ClassMatches(_links(verdict, graphs, shared_instances(*sides)), report)


def judge(
    left: Profile, right: Profile, encode: Encode, method: ClassMethod, balance: Balance | None, seed: int
) -> Verdict:
    rng = np.random.default_rng(seed)
    torch.manual_seed(seed)
    if method == "default":
        return match_by_default(left, right, encode, rng)
    return match_by_kgmatcher(left, right, encode, rng, balance or "tfidf-oversample")


def _links(verdict: Verdict, graphs: tuple[Classes, Classes], shared: pl.DataFrame) -> list[ClassLink]:
    pairs, confidences, found, evidence = verdict
    left, right = (Named(graph.ids, [names[0] for names in graph.names]) for graph in graphs)
    matched = shared.join(pl.DataFrame(pairs.rows[found], BOTH, orient="row"), BOTH).sort("hash")
    examples = dict(matched.group_by("class").agg(pl.col("name").head(MOST_EXAMPLES)).iter_rows())
    reasons = {
        pairs.lefts[pair]: {name: round(own[pair].item(), 3) for name, own in evidence.items() if own[pair]}
        for pair in np.flatnonzero(found)
    }
    return [
        ClassLink(**vars(link), evidence=reasons.get(number, {}), shared_instances=examples.get(number, []))
        for number, link in enumerate(links_of(pairs, confidences, found, left, right))
    ]
