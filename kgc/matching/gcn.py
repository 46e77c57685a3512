"""GCN-Align (Wang et al., 2018), with Xiong and Gao's choice and weighting of attributes."""

from collections.abc import Callable
from typing import Literal

import numpy as np
import torch
import torch.nn.functional as F
from scipy.sparse import csr_array, vstack
from torch import Tensor, nn

from kgc.encoders import GCN
from kgc.encoders.sparse import Pattern
from kgc.graph import Ints
from kgc.matching.embedding import as_one_graph, view_of
from kgc.matching.task import Task
from kgc.matching.views import View
from kgc.progress import batches

AttributeChoice = Literal["commonest", "shared", "weighted"]

STRUCTURE_WIDTH, ATTRIBUTE_WIDTH, STRUCTURE_SHARE, MOST_ATTRIBUTES = 200, 100, 0.5, 2000
SEED_SCALE, UNSEEDED_SCALE = 0.2, 0.002
STEPS, LEARNING_RATE, SHARPNESS = 48, 0.01, 15.0
ASKED_SHARE, MOST_ASKED, RANDOM_RIVALS = 0.25, 1500, 3000


def gcn_view(task: Task, device: torch.device, choice: AttributeChoice = "weighted") -> View:
    structure = gcn_of_structure(task, device)
    attributes = gcn_of_attributes(task, device, choice)
    return structure if attributes is None else joined(structure, attributes)


def joined(structure: View, attributes: View) -> View:
    shares = np.sqrt([STRUCTURE_SHARE, 1 - STRUCTURE_SHARE], dtype=np.float32)
    return View(
        *(np.hstack([shares[0] * one, shares[1] * other]) for one, other in zip(structure, attributes, strict=True))
    )


def gcn_of_structure(task: Task, device: torch.device) -> View:
    return _gcn(
        task, starting_vectors(task.shape, task.seeds, STRUCTURE_WIDTH), lambda table, shown: table * shown, device
    )


def gcn_of_attributes(task: Task, device: torch.device, choice: AttributeChoice) -> View | None:
    held = attribute_features(task, choice)
    if not held.nnz:
        return None
    pattern, values = Pattern(held.indptr, held.indices, held.shape[1], device), torch.tensor(held.data, device=device)
    return _gcn(
        task,
        0.03 * torch.randn(held.shape[1], ATTRIBUTE_WIDTH),
        lambda table, _: pattern.weighted_sum(values, table),
        device,
    )


def attribute_features(task: Task, choice: AttributeChoice) -> csr_array:
    """[entities of both graphs, attributes]. GCN-Align takes the commonest, and Xiong and Gao those of both graphs.

    The weight is ours: the smaller of an attribute's two shares of the entities, over the larger.
    """
    names, numbers = np.unique(
        np.array(task.left.attribute_names + task.right.attribute_names, object), return_inverse=True
    )
    held = []
    for side, own in zip((task.left, task.right), np.split(numbers, [len(task.left.attribute_names)]), strict=True):
        renaming = csr_array((np.ones(len(own), np.float32), (np.arange(len(own)), own)), (len(own), len(names)))
        held.append((side.attributes @ renaming).sign())
    shares = np.stack([each.mean(0) for each in held])
    commonness = shares.sum(0) if choice == "commonest" else shares.sum(0) * (shares.min(0) > 0)
    chosen = np.argsort(-commonness, kind="stable")[: min(MOST_ATTRIBUTES, np.count_nonzero(commonness))]
    weights = shares.min(0)[chosen] / shares.max(0)[chosen] if choice == "weighted" else np.ones(len(chosen))
    return csr_array(vstack(held).tocsc()[:, chosen] * weights, dtype=np.float32)


def _gcn(task: Task, start: Tensor, inputs: Callable[[Tensor, Tensor | int], Tensor], device: torch.device) -> View:
    links, encoder, table = (
        as_one_graph(task, device),
        GCN(start.shape[1]),
        nn.Embedding.from_pretrained(start, freeze=False),
    )

    def embed(shown: Tensor | int) -> Tensor:
        return encoder(links, inputs(table.weight, shown))[-1]

    model = nn.ModuleList([encoder.requires_grad_(False), table]).to(device)
    pull_together(model, embed, task.seeds, task.shape)
    with torch.no_grad():
        return view_of(embed(1), task)


def starting_vectors(shape: tuple[int, int], seeds: Ints, width: int) -> Tensor:
    """The two ends of a seed start equal and the others near zero, so that an untrained encoder spreads the seeds."""
    vectors = UNSEEDED_SCALE * torch.randn(sum(shape), width)
    vectors[seeds[:, 0]] = vectors[shape[0] + seeds[:, 1]] = SEED_SCALE * torch.randn(len(seeds), width)
    return vectors


def pull_together(model: nn.Module, embed: Callable[[Tensor], Tensor], links: Ints, shape: tuple[int, int]) -> None:
    """`embed` is told which entities' own vectors it may use. Those of the links that a step asks for are hidden."""
    optimizer = torch.optim.RMSprop(model.parameters(), LEARNING_RATE, alpha=0.9, eps=1e-7)
    device = next(model.parameters()).device
    ends = torch.tensor(links + np.array([0, shape[0]]), device=device)
    model.train()
    for _ in batches(STEPS, 1, "Training GCN"):
        asked = ends[torch.randperm(len(ends))[: min(int(ASKED_SHARE * len(ends)) + 1, MOST_ASKED)]]
        shown = torch.ones(sum(shape), 1, device=device).index_fill(0, asked.flatten(), 0)
        optimizer.zero_grad()
        contrastive_loss(embed(shown), asked, shape).backward()
        optimizer.step()
    model.eval()


def contrastive_loss(vectors: Tensor, links: Tensor, shape: tuple[int, int]) -> Tensor:
    """Each end picks its partner by cosine, among the other links' ends and random entities of that graph."""
    rows = []
    for ends, first, size in zip(links.T, (0, shape[0]), shape, strict=True):
        drawn = first + torch.randperm(size, device=links.device)[:RANDOM_RIVALS]
        rows.append(torch.cat([ends, drawn[~torch.isin(drawn, ends)]]))
    left, right = F.normalize(vectors.index_select(0, torch.cat(rows)) - vectors.mean(0)).split(list(map(len, rows)))
    places = torch.arange(len(links), device=links.device)
    forwards, backwards = (SHARPNESS * own[: len(links)] @ other.T for own, other in ((left, right), (right, left)))
    return F.cross_entropy(forwards, places) + F.cross_entropy(backwards, places)
