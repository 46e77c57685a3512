"""Candidates from an adaptive propagation network, after AdaProp, and from neighbours in vector spaces."""

from kgc.retrieval.blending import fit_blend
from kgc.retrieval.network import Network
from kgc.retrieval.retriever import Blend, Restriction, Retriever
from kgc.retrieval.shape import Shape
from kgc.retrieval.training import train_network

__all__ = ["Blend", "Network", "Restriction", "Retriever", "Shape", "fit_blend", "train_network"]
