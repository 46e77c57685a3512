"""Graphs of any size, with skewed degrees and planted rules. Size 1 has about FB15k-237's entities and facts.

Entities have a type, a community, and a popularity from a Pareto distribution. A relation joins two types. Seven in ten
of its facts stay within a community, and the others go to the popular entities of the whole graph, which makes hubs.
A third of the relations follow a rule for 70% of its cases: the inverse of another, or two others in a row.
"""

from pathlib import Path

import numpy as np
import polars as pl

from kgc.graph import Ints

ENTITIES, FACTS, RELATIONS, TYPES = 14_541, 272_115, 237, 12
COMMUNITY, LOCAL_SHARE, RULE_CONFIDENCE, POPULARITY_TAIL = 600, 0.7, 0.7, 1.2
HELD_OUT = 10_000


def generated_facts(size: float, seed: int = 0, facts_per_entity: float = FACTS / ENTITIES) -> Ints:
    rng, entities = np.random.default_rng(seed), int(ENTITIES * size)
    communities, wanted = max(entities // COMMUNITY, 1), int(facts_per_entity * entities)
    # Entities are numbered by type and then by community, so either is a range.
    popularity = np.append(0, (1 + rng.pareto(POPULARITY_TAIL, entities)).cumsum())
    activity = np.append(0, np.diff(popularity).clip(max=400) ** 0.5).cumsum()
    starts = np.linspace(0, entities, TYPES * communities + 1).astype(np.int64)

    def drawn(weights: np.ndarray, firsts: Ints, cells: Ints | int) -> Ints:
        spots = rng.uniform(weights[starts[firsts]], weights[starts[firsts + cells]])
        return np.searchsorted(weights, spots, "right") - 1

    free = 2 * RELATIONS // 3
    ends, shares = rng.integers(TYPES, size=(free, 2)), 1 / (8 + np.arange(free))
    pairs = []
    for (domain, range_), count in zip(ends, (0.87 * wanted * shares / shares.sum()).astype(int), strict=True):
        heads = drawn(activity, np.full(count, domain * communities), communities)
        own, local = (np.searchsorted(starts, heads, "right") - 1) % communities, rng.random(count) < LOCAL_SHARE
        tails = drawn(popularity, range_ * communities + own * local, np.where(local, 1, communities))
        pairs.append(np.stack([heads, tails], 1))
    for rule in range(RELATIONS - free):
        first = rng.integers(free)
        implied = pairs[first][:, ::-1]
        if rule % 2 and len(seconds := np.flatnonzero(ends[:, 0] == ends[first, 1])):
            onward, second = np.full(entities, -1), pairs[seconds[0]]
            onward[second[:, 0]] = second[:, 1]
            implied = np.stack([pairs[first][:, 0], onward[pairs[first][:, 1]]], 1)
        pairs.append(implied[(implied[:, 1] >= 0) & (rng.random(len(implied)) < RULE_CONFIDENCE)])

    numbers = rng.permutation(entities)  # so that an id tells nothing
    heads, tails = numbers[np.concatenate(pairs)].T
    relations, shape = np.arange(RELATIONS).repeat(list(map(len, pairs))), (entities, RELATIONS, entities)
    keys = np.unique(np.ravel_multi_index((heads, relations, tails), shape)[heads != tails])
    return np.stack(np.unravel_index(rng.permutation(keys), shape), 1)


def frame(facts: Ints, prefix: str = "") -> pl.DataFrame:
    columns = zip(("head", "relation", "tail"), "ere", facts.T, strict=True)
    return pl.DataFrame({name: prefix + letter + pl.Series(own).cast(pl.String) for name, letter, own in columns})


def write_splits(facts: Ints, folder: Path) -> None:
    folder.mkdir(parents=True)
    for name, own in zip(("test", "valid", "train"), np.split(facts, [HELD_OUT, 2 * HELD_OUT]), strict=True):
        frame(own).write_parquet(folder / f"{name}.parquet")
