"""Evidence from similar entities, paths, vectors and words, and the weights that join the stages."""

from kgc.refine.evidence import Evidence
from kgc.refine.paths import PathRules
from kgc.refine.refiner import Examples, Refiner, part_of, train_refiner
from kgc.refine.similar import Support, cosc_scores, similar_entity_support
from kgc.refine.weights import Gain, Judge
from kgc.refine.words import Words

__all__ = [
    "Evidence",
    "Examples",
    "Gain",
    "Judge",
    "PathRules",
    "Refiner",
    "Support",
    "Words",
    "cosc_scores",
    "part_of",
    "similar_entity_support",
    "train_refiner",
]
