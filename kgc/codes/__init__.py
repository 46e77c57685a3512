"""Entity vectors to discrete codes, by a residual-quantised autoencoder (RQ-VAE)."""

from kgc.codes.quantizer import Quantizer
from kgc.codes.training import describe_codes, train_quantizer

__all__ = ["Quantizer", "describe_codes", "train_quantizer"]
