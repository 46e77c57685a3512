"""Knowledge graph completion: `kgc.train(graph)` or `kgc.load(folder)`, then ask the result what is missing."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from kgc.answers import Answer, Completion, Fact, Match, Reason, ScoredFact, Standing, Suggestion, Update
from kgc.errors import EndpointError, InputError, KgcError, ModelFolderError

if TYPE_CHECKING:
    from kgc.alignment import align
    from kgc.class_matching import match_classes
    from kgc.cluster import join_processes
    from kgc.completer import Completer, load, train
    from kgc.exporting import to_frame, write
    from kgc.matching.results import Alignment, ClassLink, ClassMatches, Link

__all__ = [
    "Alignment",
    "Answer",
    "ClassLink",
    "ClassMatches",
    "Completer",
    "Completion",
    "EndpointError",
    "Fact",
    "InputError",
    "KgcError",
    "Link",
    "Match",
    "ModelFolderError",
    "Reason",
    "ScoredFact",
    "Standing",
    "Suggestion",
    "Update",
    "align",
    "join_processes",
    "load",
    "match_classes",
    "to_frame",
    "train",
    "write",
]
_MODULES = {
    "Alignment": "matching.results",
    "Link": "matching.results",
    "ClassLink": "matching.results",
    "ClassMatches": "matching.results",
    "align": "alignment",
    "join_processes": "cluster",
    "match_classes": "class_matching",
    "Completer": "completer",
    "load": "completer",
    "train": "completer",
    "to_frame": "exporting",
    "write": "exporting",
}


def __getattr__(name: str) -> Any:
    """PyTorch is imported only when it is needed."""
    if name not in _MODULES:
        raise AttributeError(f"module 'kgc' has no attribute {name!r}")
    return getattr(import_module(f"kgc.{_MODULES[name]}"), name)
