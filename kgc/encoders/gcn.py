"""The graph convolution of GCN-Align (Wang et al., 2018)."""

from torch import Tensor, nn

from kgc.encoders.links import Links


class GCN(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.weights = nn.Linear(width, width, bias=False)
        nn.init.eye_(self.weights.weight)

    def forward(self, links: Links, vectors: Tensor) -> list[Tensor]:
        """The output of both layers. The second has no weights."""
        first = convolve(links, self.weights(vectors)).relu()
        return [first, convolve(links, first)]


def convolve(links: Links, vectors: Tensor) -> Tensor:
    edge_weights, loop_weights = links.normalized_weights
    return links.senders.weighted_sum(edge_weights, vectors).addcmul(loop_weights[:, None], vectors)
