"""Train the RQ-VAE, and say how good its codes are."""

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from kgc.budget import Budget
from kgc.codes.quantizer import LEVELS, Quantizer
from kgc.graph import Ints
from kgc.optimizer import Optimizer

BATCH = 2048
STEPS = 300
LEARNING_RATE = 1e-3
LARGEST_CODEBOOK = 256


def train_quantizer(vectors: Tensor, importance: Tensor, budget: Budget, seed: int) -> Quantizer:
    """Vectors are drawn in proportion to their importance, so the important ones are rebuilt most exactly."""
    from vector_quantize_pytorch import ResidualVQ  # slow to import, and answering does not need it

    torch.manual_seed(seed)
    width, size = vectors.shape[1], int(np.clip(len(vectors) // 16, 4, LARGEST_CODEBOOK))
    quantizer = Quantizer(width, size).to(vectors.device)
    quantizer.centre.copy_(vectors.mean(0))
    quantizer.spread.copy_((vectors - quantizer.centre).square().mean().sqrt() + 1e-6)
    residual_vq = ResidualVQ(
        dim=width,
        num_quantizers=LEVELS,
        codebook_size=size,
        kmeans_init=True,
        decay=0.9,
        dead_code_threshold_ratio=0.1,
        rotation_trick=False,
        sync_codebook=False,  # the main process trains it alone
    ).to(vectors.device)
    optimizer = Optimizer(quantizer.parameters(), LEARNING_RATE)
    for done in budget.steps(STEPS, "Training codes"):
        batch = vectors[importance.multinomial(min(BATCH, 2 * len(vectors) + 64), replacement=True)]
        quantized, _, commitment = residual_vq(quantizer.to_latents(batch)[None])
        reconstruction = F.mse_loss(quantizer.from_latents(quantized[0]), batch) / quantizer.spread**2
        optimizer.minimize(reconstruction + commitment.sum(), done)
    quantizer.codebooks.copy_(residual_vq.codebooks)
    return quantizer.eval()


def describe_codes(quantizer: Quantizer, vectors: Tensor, codes: Ints) -> dict[str, Any]:
    size = quantizer.codebooks.shape[1]
    error = F.mse_loss(quantizer.decode(codes), vectors) / quantizer.spread**2
    return {
        "codebook_size": size,
        "codebook_use": [len(np.unique(digits)) / size for digits in codes.T],
        "collisions_resolved": int((codes != quantizer.nearest_codes(vectors)).any(1).sum()),
        "reconstruction_error": float(error),  # as a share of the vectors' variance
    }
