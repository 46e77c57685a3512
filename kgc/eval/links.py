"""How well predicted links agree with a reference."""

import numpy as np

from kgc.candidates import Floats
from kgc.graph import Ints, among

HITS = (1, 10, 50)


def link_quality(predicted: Ints, reference: Ints) -> dict[str, float]:
    """A reference is partial: a pair is wrong only if one of its two has another partner there."""
    right = int(among(predicted, reference).sum())
    judged = np.isin(predicted[:, 0], reference[:, 0]) | np.isin(predicted[:, 1], reference[:, 1])
    precision, recall = right / max(int(judged.sum()), 1), right / max(len(reference), 1)
    f1 = 2 * precision * recall / max(precision + recall, 1e-12)
    return {"links": len(reference), "precision": precision, "recall": recall, "f1": f1}


def link_ranks(pairs: Ints, scores: Floats, links: Ints, choices: int) -> dict[str, float]:
    """Each link's second entity among the first's pairs. Ties get their mean rank, and what is not listed ties last."""
    size = max(pairs[:, 0].max(initial=0), links[:, 0].max()) + 1
    own, right = np.full(size, -np.inf), among(pairs, links)
    own[pairs[right, 0]] = scores[right]
    above, tied = (
        np.bincount(pairs[:, 0], compare(scores, own[pairs[:, 0]]), size) for compare in (np.greater, np.equal)
    )
    ranks = (above + (1 + np.where(np.isinf(own), choices - above, tied)) / 2)[links[:, 0]]
    return {f"hits@{k}": float(np.mean(ranks <= k)) for k in HITS} | {"mrr": float(np.mean(1 / ranks))}
