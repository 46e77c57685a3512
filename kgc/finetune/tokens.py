"""Where the new tokens start."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from kgc.prompts import Prompts

MOST_NAMED_ENTITIES, MOST_WORDS = 20_000, 8192
LENGTH = 0.35  # of each of a code token's two parts, as a share of a word's distance from the mean word


def initial_embeddings(vocabulary: Tensor, codebooks: Tensor, prompts: Prompts) -> Tensor:
    """A code token starts from what it stands for: its codeword, and the names of the entities that have it.

    Yes and no start equal, so that an untrained reranker corrects nothing.
    """
    words = vocabulary.detach()[:: max(len(vocabulary) // MOST_WORDS, 1)].float().cpu()
    centre, codewords = words.mean(0), codebooks.flatten(0, 1).cpu()
    _, _, axes = torch.pca_lowrank(words, min(codewords.shape[1], *words.shape))  # where words differ most
    directions = F.normalize(codewords[:, : axes.shape[1]] @ axes.T) + _name_directions(vocabulary.detach(), prompts)
    embeddings = centre.repeat(len(prompts.new_tokens), 1)
    embeddings[: len(codewords)] += LENGTH * (words - centre).norm(dim=1).mean() * directions
    return embeddings


def _name_directions(vocabulary: Tensor, prompts: Prompts) -> Tensor:
    """[code tokens, width]: how the names of each token's entities differ from all names."""
    entities = np.random.default_rng(0).permutation(len(prompts.codes))[:MOST_NAMED_ENTITIES]
    names = torch.stack([vocabulary[prompts.name(entity) or [0]].float().mean(0) for entity in entities]).cpu()
    names -= names.mean(0)
    sums = torch.zeros(len(prompts.code_tokens), names.shape[1])
    for digits in torch.from_numpy(prompts.codes[entities] - prompts.code_tokens[0]).T:
        sums.index_add_(0, digits, names)
    return F.normalize(sums, eps=0.01)  # equal names give no direction
