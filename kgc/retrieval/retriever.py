"""A trained network and its neighbour searches on one graph: queries in, candidates out."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from kgc.candidates import Candidates
from kgc.encoders import Space
from kgc.graph import Adjacency, Ints
from kgc.hardware import reusing_freed_memory
from kgc.retrieval.network import Network, Scored
from kgc.retrieval.terrain import Terrain

FEWEST_NEIGHBOURS, MOST_NEIGHBOURS = 64, 1900  # from each space
MOST_ALLOWED_SCORED = 1024  # by each source


@dataclass(frozen=True)
class Blend:
    """The weight of each opinion in retrieval's score. A space that has none proposes no candidates."""

    network: float = 1.0
    sampled: float = 0.0  # for having been reached by the network, and not only proposed
    spaces: dict[str, float] = field(default_factory=dict)

    @property
    def weights(self) -> Tensor:
        return torch.tensor([self.network, self.sampled, *self.spaces.values()])


class Restriction(NamedTuple):
    """Which answers are wanted. The others still take their share of the probability, so confidences stay true."""

    allowed: Ints | None = None
    rejected: Adjacency | None = None

    def bars(self, queries: Ints, entities: Ints) -> NDArray[np.bool_]:
        barred = np.zeros(entities.shape, bool) if self.allowed is None else ~np.isin(entities, self.allowed)
        return barred if self.rejected is None else barred | self.rejected.holds(queries, entities)


UNRESTRICTED = Restriction()


class Pool(NamedTuple):
    """All the new answers that any source found, before they are blended and cut."""

    entities: Tensor  # [queries, slots], with -1 in empty slots
    opinions: Tensor  # [queries, slots, opinions], in the order of Blend.weights


class Retriever:
    def __init__(
        self, network: Network, adjacency: Adjacency, spaces: dict[str, Space], blend: Blend, plain: bool = False
    ) -> None:
        self.network, self.adjacency, self.blend = network, adjacency, blend
        self.spaces = [spaces[name] for name in blend.spaces]
        self.terrain = Terrain(adjacency, network.queries.device, plain)
        with torch.no_grad():
            self.profile_table = network.profile_encoder(self.terrain.profiles)

    def retrieve(
        self,
        queries: Ints,
        count: int,
        admitted: Ints | None = None,
        wanted: int = 0,
        restriction: Restriction = UNRESTRICTED,
    ) -> Candidates:
        """The `count` best new answers, scored by log-probability among all that were found.

        Each query's `admitted` entity is scored wherever it lies, and takes the last place if it earns none.
        The neighbour searches go deep enough to find `wanted` answers by themselves.
        """
        if not len(queries):
            return Candidates.none_for(queries, count)
        required = [] if admitted is None else [admitted]
        if restriction.allowed is not None:
            required += self._likeliest_among(restriction.allowed, queries, max(wanted, MOST_ALLOWED_SCORED))
        entities, opinions = self.pool(queries, required, wanted, count)
        empty = entities < 0
        scores = (opinions @ self.blend.weights).masked_fill(empty, -torch.inf).log_softmax(1)
        empty |= torch.from_numpy(restriction.bars(queries, entities.numpy()))
        entities, scores = entities.masked_fill(empty, -1), scores.masked_fill(empty, -torch.inf)
        priorities = scores if admitted is None else scores + 1e9 * (entities == torch.tensor(admitted)[:, None])
        best = priorities.topk(count).indices
        kept = scores.gather(1, best).double().numpy()
        return Candidates(queries, entities.gather(1, best).numpy(), kept).rescored(kept)

    def pool(self, queries: Ints, admitted: Sequence[Ints] = (), wanted: int = 0, fewest_slots: int = 1) -> Pool:
        neighbours = min(max(wanted, FEWEST_NEIGHBOURS), MOST_NEIGHBOURS)
        proposed = [space.nearest(queries, self.adjacency, neighbours).entities for space in self.spaces]
        required = _distinct([*proposed, *admitted, np.full(len(queries), -1)])
        order = np.argsort(queries[:, 1], kind="stable")  # queries of one relation share work
        with reusing_freed_memory():
            batches = np.split(order, range(self.terrain.batch, len(order), self.terrain.batch))
            parts = [self._propagate(queries[rows], required[rows]) for rows in batches]
        slots = max(fewest_slots, *(part.nodes.shape[1] for part in parts))

        def joined(name: str, padding: int) -> Tensor:
            tensors = (getattr(part, name).cpu() for part in parts)
            padded = [F.pad(tensor, (0, slots - tensor.shape[1]), value=padding) for tensor in tensors]
            return torch.cat(padded)[order.argsort()]

        nodes = joined("nodes", -1).numpy()
        of_spaces = (torch.from_numpy(space.scores(queries, nodes)) for space in self.spaces)
        opinions = torch.stack([joined("scores", 0), joined("sampled", 0).float(), *of_spaces], -1)
        return Pool(torch.from_numpy(np.where(self.adjacency.holds(queries, nodes), -1, nodes)), opinions)

    def _likeliest_among(self, allowed: Ints, queries: Ints, count: int) -> list[Ints]:
        """All of a short list. Of a long one, those with the most facts, and the nearest in each space."""
        commonest = allowed[np.argsort(-self.adjacency.degrees[allowed], kind="stable")[:count]]
        spaces = self.spaces if len(allowed) > count else []
        return [np.tile(commonest, (len(queries), 1)), *(space.best_of(allowed, queries, count) for space in spaces)]

    @torch.inference_mode()
    def _propagate(self, queries: Ints, required: Ints) -> Scored:
        on_device = (torch.tensor(array, device=self.profile_table.device) for array in (queries, required))
        return self.network(self.terrain, self.profile_table, *on_device)


def _distinct(columns: Sequence[Ints]) -> Ints:
    """The columns side by side, with -1 in place of each repeat within a row."""
    entities = np.sort(np.column_stack(columns), axis=1)
    return np.where(np.diff(entities, axis=1, prepend=-1) > 0, entities, -1)
