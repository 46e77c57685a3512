"""Structural embeddings of entities."""

from kgc.encoders.embedder import Embedder, EncoderName
from kgc.encoders.gcn import GCN
from kgc.encoders.links import Links
from kgc.encoders.rrea import RREA
from kgc.encoders.training import train_embedder

__all__ = ["GCN", "RREA", "Embedder", "EncoderName", "Links", "train_embedder"]
