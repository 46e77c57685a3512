"""Knowledge graph completion: `kgc.train(graph)` or `kgc.load(folder)`, then ask the result what is missing."""

from typing import TYPE_CHECKING, Any

from kgc.answers import Answer, Completion, Match, ScoredFact, Standing
from kgc.errors import EndpointError, InputError, KgcError, ModelFolderError

if TYPE_CHECKING:
    from kgc.completer import Completer, load, train

__all__ = [
    "Answer",
    "Completer",
    "Completion",
    "EndpointError",
    "InputError",
    "KgcError",
    "Match",
    "ModelFolderError",
    "ScoredFact",
    "Standing",
    "load",
    "train",
]


def __getattr__(name: str) -> Any:
    """PyTorch is imported only when it is needed."""
    if name not in __all__:
        raise AttributeError(f"module 'kgc' has no attribute {name!r}")
    from kgc import completer

    return getattr(completer, name)
