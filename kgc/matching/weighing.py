"""From a pair's features to its log-odds, fitted on links that were held out."""

import numpy as np
import torch
from torch import Tensor

from kgc.candidates import Floats
from kgc.graph import Ints
from kgc.matching.assignment import Pairs, beliefs

UNMATCHED_WEIGHT = 0.3  # how many entities are taken to have no partner, for each that has one
PULL_TO_START = 0.03


def fit_weights(pairs: Pairs, features: Floats, links: Ints, start: Floats, weights: Floats) -> Floats:
    """Each link's entities choose among their candidates and none, with their partners there and again without.

    `weights` are the latest, by which other entities have taken some of the candidates.
    """
    freedoms = beliefs(pairs, features @ weights).freedoms
    lessons = [_lesson(pairs, features, freedoms[side], links, side) for side in (0, 1)]
    prior, fitted = torch.tensor(start).float(), torch.tensor(weights).float().requires_grad_()
    optimizer = torch.optim.LBFGS([fitted], max_iter=40, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimizer.zero_grad()
        total = PULL_TO_START * (fitted - prior).square().sum()
        for own, offsets, choosers, right in lessons:
            scores = (own @ fitted + offsets).double()
            rivals = (
                scores.new_ones(len(links)).index_add(0, choosers[~right], scores[~right].clamp(max=600).exp()).log()
            )
            total = total + torch.nn.functional.softplus(rivals[choosers[right]] - scores[right]).sum()
            total = total + UNMATCHED_WEIGHT * rivals.sum()
        (total := total / len(links)).backward()
        return total.detach()

    optimizer.step(loss)
    return fitted.numpy(force=True)


def _lesson(pairs: Pairs, features: Floats, freedoms: Floats, links: Ints, side: int) -> tuple[Tensor, ...]:
    links = links[links[:, side].argsort()]
    rows = np.flatnonzero(np.isin(pairs[side], links[:, side]))
    choosers = np.searchsorted(links[:, side], pairs[side][rows])
    right = pairs[1 - side][rows] == links[choosers, 1 - side]
    return tuple(map(torch.from_numpy, (features[rows], freedoms[rows].astype(np.float32), choosers, right)))
