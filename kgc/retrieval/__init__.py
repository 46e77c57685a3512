"""Candidates from an adaptive propagation network, after AdaProp."""

from kgc.retrieval.network import Network, Shape
from kgc.retrieval.retriever import Retriever
from kgc.retrieval.training import train_network

__all__ = ["Network", "Retriever", "Shape", "train_network"]
