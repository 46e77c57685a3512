"""An encoder with its inputs and a link decoder: what gives one graph's entities their embeddings."""

from typing import Literal, Self

import torch
from torch import Tensor, nn

from kgc.encoders.gcn import GCN
from kgc.encoders.links import Links
from kgc.encoders.profiles import ProfileEncoder
from kgc.encoders.rrea import RREA
from kgc.encoders.space import Space
from kgc.graph import Adjacency

EncoderName = Literal["gcn", "rrea"]

WIDTH = 64
# Weights that all entities share get large, steady gradients. These factors slow them.
PROFILE_SCALE, ENCODER_SCALE = 0.05, 0.1
FREE_VECTOR_DROPOUT = 0.1


class Embedder(nn.Module):
    def __init__(self, entities: int, directed_relations: int, encoder: EncoderName) -> None:
        super().__init__()
        self.free_vectors = nn.Parameter(0.02 * torch.randn(entities, WIDTH))
        self.profile_encoder = ProfileEncoder(directed_relations, WIDTH)
        self.encoder = GCN(WIDTH) if encoder == "gcn" else RREA(directed_relations, WIDTH)
        self.output = nn.Linear(2 * WIDTH, WIDTH, bias=False)
        self.relations = nn.Parameter(0.3 * torch.randn(directed_relations, WIDTH))
        for parameter in self.output.weight, *self.profile_encoder.output.parameters():
            nn.init.zeros_(parameter)  # so that it starts as its free vectors

    @classmethod
    def like(cls, state: dict[str, Tensor]) -> Self:
        return cls(
            len(state["free_vectors"]), len(state["relations"]), "rrea" if "encoder.attention" in state else "gcn"
        )

    def forward(self, links: Links) -> Tensor:
        """[entities, WIDTH]. Free vectors are dropped at times, so that an entity without one embeds well too."""
        used = links.degrees > 0
        if self.training:
            used = used & (torch.rand(len(used), device=used.device) > FREE_VECTOR_DROPOUT)
        profiles = self.profile_encoder(links.profiles).index_select(0, links.profiles.kinds)
        inputs = torch.addcmul(PROFILE_SCALE * profiles, self.free_vectors, used[:, None].float())
        return inputs + ENCODER_SCALE * self.output(torch.cat(self.encoder(links, inputs), 1))

    def decode(self, vectors: Tensor, relations: Tensor) -> Tensor:
        return complex_product(vectors, self.relations.index_select(0, relations))

    @torch.no_grad()
    def space(self, adjacency: Adjacency) -> Space:
        return Space(self(Links(adjacency, self.relations.device)), self.decode)


def complex_product(heads: Tensor, relations: Tensor) -> Tensor:
    """ComplEx scores a tail t by Re <h, r, conj t>: the dot product of t with this."""
    left, right = (torch.view_as_complex(part.unflatten(1, (-1, 2))) for part in (heads, relations))
    return torch.view_as_real(left * right).flatten(1)
