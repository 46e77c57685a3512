"""Vectors of entities, from their links and from their texts."""

from kgc.encoders.embedder import Embedder, EncoderName
from kgc.encoders.gcn import GCN
from kgc.encoders.links import Links
from kgc.encoders.rrea import RREA
from kgc.encoders.sentences import encode_entities
from kgc.encoders.space import Space
from kgc.encoders.text import TextModel, train_text_model
from kgc.encoders.training import train_embedder

__all__ = [
    "GCN",
    "RREA",
    "Embedder",
    "EncoderName",
    "Links",
    "Space",
    "TextModel",
    "encode_entities",
    "train_embedder",
    "train_text_model",
]
