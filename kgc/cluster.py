"""Work that the processes of `accelerate launch` share. Until they have joined, each function acts for one process."""

import os
from collections.abc import Callable, Iterable, Iterator
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from kgc.progress import batches

if TYPE_CHECKING:
    from torch import Tensor


LONGEST_WAIT = timedelta(days=2)  # for the stages that the main process runs alone

_state: Any = None


def join_processes(device: str | None = None) -> None:
    """Under `accelerate launch`, share all later work with the other processes, which must make the same calls."""
    global _state
    launched = "ACCELERATE_MIXED_PRECISION" in os.environ  # other launchers set WORLD_SIZE too
    if launched and int(os.environ.get("WORLD_SIZE", 1)) > 1:
        import torch
        from accelerate import PartialState

        _state = PartialState(cpu=device == "cpu" or not torch.cuda.is_available(), timeout=LONGEST_WAIT)


def size() -> int:
    return _state.num_processes if _state else 1


def rank() -> int:
    return _state.process_index if _state else 0


def is_main() -> bool:
    return rank() == 0


def own_rows(count: int) -> range:
    """This process's share of a batch. It may be empty."""
    return range(rank(), count, size())


def from_main[Item](compute: Callable[[], Item]) -> Item:
    """The main process alone computes it, and all get it."""
    if size() == 1:
        return compute()
    from accelerate.utils import broadcast_object_list

    return broadcast_object_list([compute() if is_main() else None])[0]


def agreed(steps: Iterator[float]) -> Iterator[float]:
    """The main process's steps, since clocks differ."""
    while (done := from_main(lambda: next(steps, None))) is not None:
        yield done


def summed(tensor: Tensor) -> Tensor:
    if size() == 1:
        return tensor
    from accelerate.utils import reduce

    return reduce(tensor, "sum")


def sum_gradients(parameters: Iterable[Tensor]) -> None:
    if size() == 1:
        return
    import torch

    tensors = list(parameters)
    own = torch.cat([(torch.zeros_like(each) if each.grad is None else each.grad).flatten() for each in tensors])
    for each, total in zip(tensors, summed(own).split([each.numel() for each in tensors]), strict=True):
        each.grad = total.view_as(each).to(each.dtype)


def shared_batches[Item](
    count: int, batch: int, title: str, compute: Callable[[slice], Item]
) -> Iterator[tuple[slice, Item]]:
    """Every batch and its result, in order. The batches are those of one process, so that the results are too."""
    for rows in batches(count, batch * size(), title):
        parts = [slice(start, min(start + batch, count)) for start in range(rows.start, rows.stop, batch)]
        results = [compute(parts[place]) for place in own_rows(len(parts))]
        if size() > 1:
            from accelerate.utils import gather_object

            results = gather_object(results)
        yield from zip(parts, results, strict=True)
