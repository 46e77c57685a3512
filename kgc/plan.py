"""What to train, and for how long: decided from the graph and from how far away its held-out answers are."""

from dataclasses import dataclass

import numpy as np
import torch

from kgc.graph import Split, hops_between
from kgc.retrieval.shape import MOST_LAYERS, Shape

MEASURED_FACTS = 500
NEAR = 3  # hops; paths find few of the answers beyond
CORE_SECONDS_PER_HELD_OUT_QUERY, SECONDS_TO_TUNE = 0.012, 8.0
MOST_TUNING_SHARE = 0.25
MOST_HELD_OUT_QUERIES = 30_000


@dataclass(frozen=True)
class Plan:
    """Each share is an upper limit, and a part of the time that is left when its stage starts."""

    shape: Shape
    far: float  # the share of held-out facts whose entities are not near in the fitting graph
    held_out_queries: int

    @classmethod
    def of(cls, split: Split) -> Plan:
        adjacency = split.adjacency(split.fitting_facts)
        heads, _, tails = np.random.default_rng(0).permutation(split.held_out)[:MEASURED_FACTS].T.copy()
        hops = hops_between(adjacency, heads, tails, MOST_LAYERS)
        far = float(np.count_nonzero(hops > NEAR) / max(len(hops), 1))
        return cls(Shape.suiting(adjacency, hops), far, min(len(split.queries()), MOST_HELD_OUT_QUERIES))

    @property
    def sentences_share(self) -> float:
        """Text matters most where paths do not reach."""
        return min(0.2 + self.far, 0.6)

    @property
    def text_share(self) -> float:
        return 0.02 + 0.4 * self.far

    @property
    def embedder_share(self) -> float:
        return 0.12 - 0.1 * self.far

    @property
    def codes_share(self) -> float:
        return 0.02

    def tuning_seconds(self, remaining: float) -> float:
        """What the network must leave for the stages that learn from held-out queries."""
        needed = SECONDS_TO_TUNE + CORE_SECONDS_PER_HELD_OUT_QUERY * self.held_out_queries / torch.get_num_threads()
        return min(needed, MOST_TUNING_SHARE * remaining)
