"""The published methods: GCN-Align with weighted attributes, and RREA with self-training."""

from collections.abc import Callable
from typing import Literal

import numpy as np
import torch
from scipy.sparse import csr_array, vstack
from torch import Tensor, nn

from kgc.candidates import Floats
from kgc.encoders import GCN, RREA, Links
from kgc.encoders.sparse import Pattern
from kgc.graph import Adjacency
from kgc.matching.assignment import Pairs, beliefs, mutually_best
from kgc.matching.learning import pull_together, starting_vectors
from kgc.matching.task import Outcome, Task
from kgc.matching.views import View
from kgc.matching.weighing import fit_weights

AttributeChoice = Literal["commonest", "shared", "weighted"]

STRUCTURE_WIDTH, ATTRIBUTE_WIDTH, STRUCTURE_SHARE, MOST_ATTRIBUTES, GCN_STEPS = 200, 100, 0.9, 2000, 48
RREA_WIDTH, FIRST_STEPS, LATER_STEPS, TURNS = 100, 64, 24, 5
CANDIDATES = 50
START = np.array([-2.0, 0.0, 20.0], np.float32)  # of 1, the cosine and CSLS


def align_by_embedding(task: Task, embed: Callable[[Task], View], by_csls: bool, rng: np.random.Generator) -> Outcome:
    """Some seeds are held out for the confidences, except in the closed protocol, which asks only for ranks."""
    fitting, held_out = (task, task.seeds[:0]) if task.partnered else task.holding_out(rng)
    pairs, cosines, contrasts = _compared(embed(fitting), fitting, CANDIDATES)
    features, weights = np.stack([np.ones_like(cosines), cosines, contrasts], 1), START
    for _ in range(3 * bool(len(held_out))):
        weights = fit_weights(pairs, features, held_out, START, weights)
    kept = (task.pools[0][pairs.lefts] >= 0) & (task.pools[1][pairs.rights] >= 0)
    chances = beliefs(pairs.where(kept), features[kept] @ weights).chances
    return Outcome(pairs.where(kept), (contrasts if by_csls else cosines)[kept], chances)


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


def rrea_view(
    task: Task, device: torch.device, turns: int = TURNS, report: Callable[[View], None] | None = None
) -> View:
    """Between turns, mutual nearest neighbours become seeds."""
    links = _links(task, device)
    model = _Reflection(
        links,
        starting_vectors(task.shape, task.seeds, RREA_WIDTH),
        2 * (len(task.left.graph.relations) + len(task.right.graph.relations)),
    )
    model, seeds = model.to(device), task.seeds
    for turn in range(turns):
        pull_together(model, model, seeds, task.shape, LATER_STEPS if turn else FIRST_STEPS, "Training RREA")
        view = _view(model, task)
        if report:
            report(view)
        if turn < turns - 1:
            pairs, _, contrasts = _compared(view, task, 10)
            likely = task.pools[0][pairs.lefts] == bool(task.partnered)
            seeds = np.concatenate([task.seeds, pairs.rows[likely & mutually_best(pairs, contrasts)]])
    return view


class _Reflection(nn.Module):
    """One encoder reads the mean of an entity's neighbours, and the mean of its relations."""

    def __init__(self, links: Links, start: Tensor, directed_relations: int) -> None:
        super().__init__()
        self.links, self.encoder = links, RREA(directed_relations, RREA_WIDTH)
        self.entities = nn.Parameter(start)
        nn.init.uniform_(self.encoder.relations, -0.05, 0.05)

    def forward(self, shown: Tensor | int) -> Tensor:
        senders, groups, degrees = self.links.senders, self.links.groups, self.links.degrees
        shares, entities = 1 / (degrees + 1), self.entities * shown
        of_neighbours = senders.weighted_sum(shares[senders.rows], entities) + shares[:, None] * entities
        of_relations = groups.weighted_sum(1 / groups.starts.diff()[groups.rows], self.encoder.relations)
        inputs = of_neighbours.relu(), of_relations.relu()
        layers = [layer for each in inputs for layer in (each, *self.encoder(self.links, each))]
        return torch.cat(layers, 1)


def _gcn(task: Task, start: Tensor, inputs: Callable[[Tensor, Tensor | int], Tensor], device: torch.device) -> View:
    links, encoder, table = _links(task, device), GCN(start.shape[1]), nn.Embedding.from_pretrained(start, freeze=False)

    def embed(shown: Tensor | int) -> Tensor:
        return encoder(links, inputs(table.weight, shown))[-1]

    model = nn.ModuleList([encoder.requires_grad_(False), table]).to(device)
    pull_together(model, embed, task.seeds, task.shape, GCN_STEPS, "Training GCN")
    return _view(embed, task)


def _compared(view: View, task: Task, count: int) -> tuple[Pairs, Floats, Floats]:
    """The nearest pairs, their cosines, and their CSLS."""
    pairs = Pairs.of(view.nearest(task.pools, count))
    cosines = view.cosines(pairs)
    return pairs, cosines, csls(pairs, cosines)


def _links(task: Task, device: torch.device) -> Links:
    left, right = task.left.graph, task.right.graph
    facts = np.concatenate([left.facts, right.facts + np.array([len(task.left), len(left.relations), len(task.left)])])
    return Links(Adjacency.of(facts, sum(task.shape), len(left.relations) + len(right.relations)), device)


@torch.no_grad()
def _view(embed: Callable[[int], Tensor], task: Task) -> View:
    vectors = embed(1)
    return View.of(*np.split((vectors - vectors.mean(0)).cpu().numpy(), [len(task.left)]))
