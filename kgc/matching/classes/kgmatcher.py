"""KGMatcher+ (Fallatah, Zhang and Hopfgartner, 2022)."""

import math
from copy import deepcopy

import numpy as np
import polars as pl
import torch
import torch.nn.functional as F
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cpdist
from torch import nn

from kgc.candidates import Floats
from kgc.choices import Balance
from kgc.graph import Ints, among
from kgc.matching.assignment import Pairs, mutually_best
from kgc.matching.classes.balancing import balanced
from kgc.matching.classes.names import NameLikeness, equal_names
from kgc.matching.classes.profiles import Encode, Profile, encoded
from kgc.matching.classes.verdict import BOTH, Verdict, totals

LEAST_NAME_SCORE, LEAST_INSTANCE_SCORE = 0.8, 0.22
VALIDATION_SHARE, BATCH, LEARNING_RATE, MOST_CHECKS, STEPS_BETWEEN_CHECKS, PATIENCE = 0.15, 256, 0.03, 40, 100, 2


def match_by_kgmatcher(
    left: Profile, right: Profile, encode: Encode, rng: np.random.Generator, balance: Balance
) -> Verdict:
    equal = equal_names(left.labels, right.labels)
    samples = [
        side.sample.filter(~pl.col("class").is_in(own.tolist()), pl.len().over("class") > 1)
        for side, own in zip((left, right), equal.T, strict=True)
    ]
    meanings, vectors = encoded((left, right), samples, encode)
    names = NameLikeness(left.labels, right.labels, meanings, rng)
    votes = _classified_both_ways(samples, vectors, balance, rng)
    pairs = Pairs.of([equal, votes.select(BOTH).to_numpy(), *names.proposals()])

    is_equal = among(pairs.rows, equal)
    is_open = ~np.isin(pairs.lefts, equal[:, 0]) & ~np.isin(pairs.rights, equal[:, 1])
    keys = (np.array(side.labels.keys, object)[own] for side, own in zip((left, right), pairs, strict=True))
    evidence = {
        "equal names": is_equal,
        "meaning": names.closest_meanings(pairs),
        "spelling": cpdist(*([each or None for each in own] for own in keys), scorer=Levenshtein.normalized_similarity),
        "classified instances": totals(votes, pl.col("share").sum() / 2, pairs),
    }
    by_name, shares = np.maximum(evidence["meaning"], evidence["spelling"]), evidence["classified instances"]
    by_name = by_name.clip(max=1) * (by_name > LEAST_NAME_SCORE)
    by_instances = shares * (mutually_best(pairs, shares) & (shares >= LEAST_INSTANCE_SCORE))
    scores = np.where(is_equal, 1, is_open * (1 - (1 - by_name) * (1 - by_instances)))
    return Verdict(pairs, scores, mutually_best(pairs, scores) & (scores > 0), evidence)


def _classified_both_ways(
    samples: list[pl.DataFrame], vectors: list[Floats], balance: Balance, rng: np.random.Generator
) -> pl.DataFrame:
    """A row for each instance: its class, the other graph's class that it is put in, and its share of its own class."""
    rows = [pl.DataFrame(schema={**dict.fromkeys(BOTH, pl.Int64), "share": pl.Float64})]
    for own, other in ((0, 1), (1, 0)) if all(sample["class"].n_unique() > 1 for sample in samples) else ():
        classes = _classify(samples[other], vectors[other], vectors[own], balance, rng)
        columns = pl.col("class").alias(BOTH[own]), pl.Series(BOTH[other], classes)
        rows.append(samples[own].select(*columns, share=1 / pl.len().over("class")))
    return pl.concat(rows, how="diagonal")


def _classify(
    instances: pl.DataFrame, vectors: Floats, asked: Floats, balance: Balance, rng: np.random.Generator
) -> Ints:
    """A softmax layer on the encoder, trained until it stops gaining on the held-out instances of the mean class."""
    known, numbers = np.unique(instances["class"], return_inverse=True)
    held_out = instances.select(pl.col("place") < VALIDATION_SHARE * pl.len().over("class")).to_series().to_numpy()
    training = instances.with_columns(pl.Series("class", numbers)).filter(~held_out)
    inputs, targets, weights = map(
        torch.tensor, balanced(training, vectors[~held_out], balance, int(rng.integers(1 << 31)))
    )
    checked, truth = torch.from_numpy(vectors[held_out]), numbers[held_out]

    layer = nn.Linear(vectors.shape[1], len(known))
    optimizer, best, best_recall, waited = torch.optim.Adam(layer.parameters(), LEARNING_RATE), layer, -math.inf, 0
    for _ in range(MOST_CHECKS):
        for rows in torch.from_numpy(rng.integers(len(inputs), size=(STEPS_BETWEEN_CHECKS, BATCH))):
            optimizer.zero_grad()
            (weights[rows] * F.cross_entropy(layer(inputs[rows]), targets[rows], reduction="none")).mean().backward()
            optimizer.step()
        recall = (np.bincount(truth, layer(checked).argmax(1).numpy() == truth) / np.bincount(truth)).mean()
        best, best_recall, waited = (
            (deepcopy(layer), recall, 0) if recall > best_recall else (best, best_recall, waited + 1)
        )
        if waited > PATIENCE:
            break
    return known[best(torch.from_numpy(asked)).argmax(1).numpy()]
