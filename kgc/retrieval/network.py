"""Adaptive propagation: spread out from the query's entity, and keep the best new nodes of each layer."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from kgc.encoders.profiles import ProfileEncoder
from kgc.retrieval.plain import squash
from kgc.retrieval.scout import Frontier, Scout, not_among
from kgc.retrieval.shape import Shape
from kgc.retrieval.terrain import Terrain

SENDER_DEGREE_POWER = -0.35
QUERY_SCALE = 0.3  # small query vectors keep one relation's updates from shaking the others


class Scored(NamedTuple):
    """All of shape [queries, slots]."""

    nodes: Tensor
    scores: Tensor
    sampler_scores: Tensor
    sampled: Tensor  # false for empty slots, and for required nodes that the sampler passed over


class Layer(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        width = shape.width
        self.relations = nn.Linear(width, shape.directed_relations * width)
        self.echoes = nn.Parameter(0.5 * torch.randn(2, width))
        self.probe = nn.Parameter(torch.randn(width) / width**0.5)
        self.biases = nn.Parameter(torch.zeros(shape.directed_relations, width))
        self.from_message = nn.Linear(width, width, bias=False)
        self.from_rest = nn.Linear(width + 4, width, bias=False)
        self.norm = nn.LayerNorm(width)
        nn.init.normal_(self.relations.bias, std=0.5)
        nn.init.normal_(self.relations.weight, std=0.05)

    def relation_vectors(self, query_vectors: Tensor, asked: Tensor) -> Tensor:
        """[queries, relations, width]. Edges of the asked relation, and of its inverse, are marked alike
        for all queries, so that what is learned about them carries over to rare relations."""
        vectors = self.relations(query_vectors).unflatten(1, (-1, len(self.probe)))
        rows = torch.arange(len(asked), device=asked.device)[:, None]
        return vectors.index_put((rows, torch.stack([asked, asked ^ 1], 1)), 2 * self.echoes, accumulate=True)

    def forward(self, states: Tensor, scaled: Tensor, scalars: Tensor, asked: Tensor) -> Tensor:
        """What to add to each state. The products accumulate in place, since this step is bound by memory."""
        from_state, from_scalars = self.from_rest.weight.T.split([states.shape[-1], 4])
        mixed = self.from_message(scaled.flatten(0, 1))
        mixed.addmm_(states.flatten(0, 1), from_state).addmm_(scalars.flatten(0, 1), from_scalars)
        return self.norm(mixed.view_as(states) + self.biases[asked, None]).relu_()


class Network(nn.Module):
    """It has no per-entity weights: entities are known by their relation profile and their paths."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.shape = shape
        relations, width, depth = shape.directed_relations, shape.width, len(shape.new_nodes)
        self.queries = nn.Parameter(QUERY_SCALE * torch.randn(relations, width))
        self.profile_encoder = ProfileEncoder(relations, width)
        self.layers = nn.ModuleList(Layer(shape) for _ in range(depth))
        # For each query relation: what each layer's sampler, and then the final score, look for in a profile.
        self.tastes = nn.Parameter(torch.zeros(relations, depth + 1, width))
        self.count_weights = nn.Parameter(torch.zeros(relations, depth + 1, 2))
        self.shared_count_weights = nn.Parameter(torch.tensor([[0.0, 0.5]]).repeat(depth + 1, 1))
        self.shared_tastes = nn.Linear(width, (depth + 1) * width)
        self.readout = nn.Linear(width, width)
        for parameter in self.shared_tastes.parameters():
            nn.init.zeros_(parameter)

    def forward(
        self, terrain: Terrain, profile_table: Tensor | None, queries: Tensor, required: Tensor | None = None
    ) -> Scored:
        """Score the nodes that the queries [queries, 2] reach, and the `required` ones [queries, n] besides.

        Without a table of all profiles' vectors, it computes those that it needs.
        """
        operations, kept, asked = terrain.operations, queries[:, :1], queries[:, 1]
        # What depends on the relation alone is computed once for each run of queries that share it.
        runs, run_of = asked.unique_consecutive(return_inverse=True)
        query_vectors = self.queries[runs]
        tastes = self.tastes[runs] + 0.2 * self.shared_tastes(query_vectors).unflatten(1, (-1, self.shape.width))
        count_weights = self.count_weights[runs] + self.shared_count_weights
        scout = Scout(terrain, self.profile_encoder, profile_table, runs, run_of, tastes, count_weights)

        profiles, features, priors = scout.describe(kept)
        states = profiles + query_vectors[run_of, None] / QUERY_SCALE
        gates = torch.ones_like(features[..., 0])
        for depth, layer in enumerate(self.layers):
            assert isinstance(layer, Layer)
            last = depth == len(self.layers) - 1
            relations = layer.relation_vectors(query_vectors, runs).index_select(0, run_of)
            senders = states * (gates * (SENDER_DEGREE_POWER * features[..., 0]).exp())[..., None]

            offered = terrain.common_answers[asked] if last else kept[:, :0]
            new = scout.choose(
                Frontier(kept, senders, relations, layer.probe), offered, depth, self.shape.new_nodes[depth]
            )
            kept = torch.cat([kept, _trimmed(new)], 1)
            sampled_slots = kept.shape[1]
            if last and required is not None:
                kept = torch.cat([kept, _trimmed(not_among(required, kept).sort(descending=True).values)], 1)
            added = scout.describe(kept[:, states.shape[1] :])
            states, features, priors = (
                torch.cat(pair, 1) for pair in zip((states, features, priors), added, strict=True)
            )

            scaled, log_sizes, evidence = operations.message_pass(kept, senders, relations, layer.probe)
            change = layer(states, scaled, torch.cat([log_sizes[..., None], features], -1), asked)
            sampler_scores = squash(evidence) + priors[..., depth]
            if not last:
                states = states + change
                gates = sampler_scores.sigmoid()  # the gradient through this gate is what teaches the sampler

        scores = sampler_scores + priors[..., -1] + (change @ self.readout(query_vectors)[run_of, :, None])[..., 0]
        sampled = (kept >= 0) & (torch.arange(kept.shape[1], device=kept.device) < sampled_slots)
        return Scored(kept, scores, sampler_scores, sampled)


def _trimmed(nodes: Tensor) -> Tensor:
    """Drop the columns that are empty for every query."""
    return nodes[:, (nodes >= 0).any(0)]
