"""Evidence from similar entities, and the weights that join the stages."""

from kgc.refine.similar import Support, cosc_scores, similar_entity_support
from kgc.refine.weights import Gain, Judge

__all__ = ["Gain", "Judge", "Support", "cosc_scores", "similar_entity_support"]
