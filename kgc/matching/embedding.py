"""What the published methods share: both graphs as one, and from their entities' vectors to links."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from kgc.candidates import Floats
from kgc.encoders import Links
from kgc.graph import Adjacency
from kgc.matching.assignment import Pairs, beliefs, csls
from kgc.matching.task import Outcome, Task
from kgc.matching.views import View
from kgc.matching.weighing import fit_weights

CANDIDATES = 50
START = np.array([-2.0, 0.0, 20.0], np.float32)  # of 1, the cosine and CSLS


def align_by_embedding(task: Task, embed: Callable[[Task], View], by_csls: bool, rng: np.random.Generator) -> Outcome:
    """Some seeds are held out for the confidences, except in the closed protocol, which asks only for ranks."""
    fitting, held_out = (task, task.seeds[:0]) if task.partnered else task.holding_out(rng)
    pairs, cosines, contrasts = compared(embed(fitting), fitting, CANDIDATES)
    features, weights = np.stack([np.ones_like(cosines), cosines, contrasts], 1), START
    for _ in range(3 * bool(len(held_out))):
        weights = fit_weights(pairs, features, held_out, START, weights)
    kept = (task.pools[0][pairs.lefts] >= 0) & (task.pools[1][pairs.rights] >= 0)
    chances = beliefs(pairs.where(kept), features[kept] @ weights).chances
    return Outcome(pairs.where(kept), (contrasts if by_csls else cosines)[kept], chances)


def compared(view: View, task: Task, count: int) -> tuple[Pairs, Floats, Floats]:
    """The nearest pairs, their cosines, and their CSLS."""
    pairs = Pairs.of(view.nearest(task.pools, count))
    cosines = view.cosines(pairs)
    return pairs, cosines, csls(pairs, cosines)


def as_one_graph(task: Task, device: torch.device) -> Links:
    left, right = task.left.graph, task.right.graph
    facts = np.concatenate([left.facts, right.facts + np.array([len(task.left), len(left.relations), len(task.left)])])
    return Links(Adjacency.of(facts, sum(task.shape), len(left.relations) + len(right.relations)), device)


def view_of(vectors: Tensor, task: Task) -> View:
    return View.of(*np.split((vectors - vectors.mean(0)).cpu().numpy(), [len(task.left)]))
