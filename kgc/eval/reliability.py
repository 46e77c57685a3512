"""How well confidences agree with what turned out right."""

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kgc.candidates import Floats

EDGES = np.linspace(0, 1, 11)


def reliability(confidences: Floats, right: NDArray[np.bool_]) -> dict[str, Any]:
    """The expected calibration error over ten equal bins, the Brier score, and the bins that are not empty."""
    bins, places = [], np.digitize(confidences, EDGES[1:-1])
    for place, (low, high) in enumerate(pairwise(EDGES.round(1).tolist())):
        if (inside := places == place).any():
            means = {"confidence": float(confidences[inside].mean()), "right": float(right[inside].mean())}
            bins.append({"from": low, "to": high, "answers": int(inside.sum()), **means})
    count = max(len(right), 1)
    error = sum(each["answers"] * abs(each["confidence"] - each["right"]) for each in bins) / count
    return {"error": error, "brier": float(np.square(confidences - right).sum() / count), "bins": bins}
