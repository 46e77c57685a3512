"""All that refinement knows of a candidate, by source."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kgc.candidates import Candidates, Floats
from kgc.encoders import Space
from kgc.graph import Adjacency, Ints
from kgc.refine.paths import PathRules
from kgc.refine.traits import Traits
from kgc.refine.vectors import vector_evidence
from kgc.refine.words import Words

LOWEST_SCORE = -25.0


@dataclass(frozen=True)
class Evidence:
    adjacency: Adjacency
    rules: PathRules
    spaces: dict[str, Space]
    words: Words | None

    def __call__(self, candidates: Candidates) -> Floats:
        """[queries, places, features]"""
        return np.concatenate(list(self.by_source(candidates).values()), axis=2, dtype=np.float32)

    def by_source(self, candidates: Candidates) -> dict[str, Floats]:
        # An empty place repeats the first, so that it never holds a query's best value.
        entities = np.where(candidates.present, candidates.entities, candidates.entities[:, :1].clip(min=0))
        scores = np.where(candidates.present, candidates.scores, candidates.scores[:, :1]).clip(min=LOWEST_SCORE)
        queries = np.ascontiguousarray(candidates.queries)
        asked = self.adjacency, queries, entities
        sources = {
            "retrieval": np.dstack([scores, np.exp(scores)]),
            "counts": self._counts(queries, entities),
            "similar entities": _spread_out(self._traits.evidence(*asked)),
            "paths": _spread_out(self.rules.evidence(*asked)),
        }
        sources |= {name: vector_evidence(space, *asked) for name, space in self.spaces.items()}
        if self.words:
            by_traits = _spread_out(self.words.traits.evidence(*asked))
            sources["words and types"] = np.dstack([by_traits, self.words.mentions(queries, entities)])
        return sources

    def _counts(self, queries: Ints, entities: Ints) -> Floats:
        """For both entities: all edges, and those of the relation each way. Last, whether the two are one."""
        columns = []
        for ends in queries[:, :1], entities:
            columns.append(self._degrees[ends])
            for side in 0, 1:
                pairs = np.stack(np.broadcast_arrays(ends, queries[:, 1:] ^ side), -1).reshape(-1, 2)
                columns.append(self.adjacency.answer_counts(pairs).reshape(ends.shape))
        return np.log1p(np.dstack(np.broadcast_arrays(*columns, entities == queries[:, :1])), dtype=np.float32)

    @cached_property
    def _traits(self) -> Traits:
        return Traits.of_graph(self.adjacency)

    @cached_property
    def _degrees(self) -> Ints:
        return self.adjacency.degrees


def _spread_out(amounts: Floats) -> Floats:
    """Confidences and counts differ by their ratios, down to a floor."""
    return np.log(amounts + 0.01)
