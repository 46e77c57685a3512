"""What a method of class matching returns."""

from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from kgc.candidates import Floats
from kgc.matching.assignment import Pairs

BOTH = ["class", "class_right"]  # the columns of a pair, as a join names them


class Verdict(NamedTuple):
    pairs: Pairs
    confidences: Floats
    found: NDArray[np.bool_]
    evidence: dict[str, NDArray]  # by pair; zero where there is none


def totals(rows: pl.DataFrame, total: pl.Expr, pairs: Pairs) -> NDArray:
    """For each pair, an aggregate of its rows."""
    asked = pl.DataFrame(dict(zip(BOTH, pairs, strict=True)))
    joined = asked.join(rows.group_by(BOTH).agg(total=total), BOTH, "left", maintain_order="left")
    return joined["total"].fill_null(0).to_numpy()
