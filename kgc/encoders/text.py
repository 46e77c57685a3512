"""What entities' texts say of their links: fixed sentence vectors, and a decoder that is trained on the graph."""

from typing import Self

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from kgc.budget import Budget
from kgc.encoders.space import Space
from kgc.graph import Split, both_directions
from kgc.losses import sampled_softmax
from kgc.optimizer import Optimizer

HIDDEN = 1024
SCALE = 10.0  # sentence vectors have unit length, and logits need a wider range
DROPOUT = 0.1
BATCH = 1024
NEGATIVES = 2048
LEARNING_RATE = 4e-3
WEIGHT_DECAY = 0.05
EPOCHS = 12
FEWEST_STEPS, MOST_STEPS = 100, 2500


class TextModel(nn.Module):
    """The decoder says where an answer's text should lie, so that one index of the texts serves all relations."""

    def __init__(self, sentences: Tensor, directed_relations: int) -> None:
        super().__init__()
        width = sentences.shape[1]
        self.sentences = nn.Buffer(sentences.half())  # [entities, width]
        self.hidden, self.output = nn.Linear(width, HIDDEN), nn.Linear(HIDDEN, width)
        self.gates = nn.Parameter(torch.zeros(directed_relations, 2, HIDDEN))
        self.shortcuts = nn.Parameter(torch.zeros(directed_relations, 2, width))
        nn.init.zeros_(self.output.weight)

    @classmethod
    def like(cls, state: dict[str, Tensor]) -> Self:
        return cls(state["sentences"], len(state["gates"]))

    def forward(self, vectors: Tensor, relations: Tensor) -> Tensor:
        gains, shifts = (SCALE * self.gates.index_select(0, relations)).unbind(1)
        kept, offsets = (SCALE * self.shortcuts.index_select(0, relations)).unbind(1)
        hidden = (self.hidden(SCALE * vectors) * (1 + gains) + shifts).relu()
        return self.output(F.dropout(hidden, DROPOUT, self.training)) + SCALE * vectors * (1 + kept) + offsets

    def space(self) -> Space:
        vectors = self.sentences.float()
        return Space(F.normalize(vectors - vectors.mean(0)), self)


def train_text_model(sentences: Tensor, split: Split, budget: Budget, seed: int, device: torch.device) -> TextModel:
    torch.manual_seed(seed)
    model = TextModel(sentences, 2 * len(split.graph.relations)).to(device)
    optimizer = Optimizer(model.parameters(), LEARNING_RATE, WEIGHT_DECAY)
    vectors, edges = model.space().vectors, torch.from_numpy(both_directions(split.fitting_facts)).to(device)
    degrees = edges[:, 2].bincount(minlength=len(vectors))
    steps = int(np.clip(EPOCHS * len(edges) // BATCH, FEWEST_STEPS, MOST_STEPS))
    for done in budget.steps(steps, "Training on text"):
        entities, relations, answers = edges[torch.randint(len(edges), (min(BATCH, len(edges)),))].T
        queries = model(vectors.index_select(0, entities), relations)
        optimizer.minimize(sampled_softmax(queries, answers, vectors, degrees, NEGATIVES), done)
    return model.eval()
