"""Test MRR against training time, beside PyKEEN with the same time and threads: GRAPH PLOT.svg."""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import matplotlib.pyplot as plt
import numpy as np
import torch
import typer
from pykeen.evaluation import RankBasedEvaluator
from pykeen.models import ComplEx
from pykeen.training import LCWATrainingLoop, TrainingCallback
from pykeen.triples import TriplesFactory

import kgc
from kgc.io.graphs import Source

# Reciprocal relations, and a cross-entropy over all entities: the usual best way to train ComplEx.
LEARNING_RATES = (0.003, 0.02)
WIDTH, BATCH = 128, 256


class TimeIsUp(Exception):
    pass


class Stopwatch(TrainingCallback):
    """Evaluates after each epoch with the clock stopped, until the last limit."""

    def __init__(self, splits: dict[str, TriplesFactory], limit: float) -> None:
        super().__init__()
        self.splits, self.limit, self.spent, self.since = splits, limit, 0.0, time.perf_counter()
        self.checks: list[tuple[float, float, dict[str, torch.Tensor]]] = []  # seconds, validation MRR, weights

    def post_epoch(self, epoch: int, epoch_loss: float, **kwargs: Any) -> None:
        self.spent += time.perf_counter() - self.since
        if self.spent > self.limit:
            raise TimeIsUp
        if not self.checks or self.spent > 1.15 * self.checks[-1][0]:
            weights = {name: tensor.clone() for name, tensor in self.model.state_dict().items()}
            self.checks.append((self.spent, self.mrr("valid", ["train"]), weights))
        self.since = time.perf_counter()

    def mrr(self, split: str, filters: list[str]) -> float:
        known = [self.splits[name].mapped_triples for name in filters]
        result = RankBasedEvaluator().evaluate(
            self.model, self.splits[split].mapped_triples, 128, additional_filter_triples=known, use_tqdm=False
        )
        return result.get_metric("both.realistic.inverse_harmonic_mean_rank")


def peer_curve(graph: str, rate: float, limits: list[int]) -> Iterator[float]:
    """For each limit, the test MRR of the checkpoint within it that is best on validation."""
    source = Source.read(graph, "train", ["valid", "test"])
    ids = source.graph()
    numbers = {"entity_to_id": ids.entities.numbers, "relation_to_id": ids.relations.numbers}
    splits = {
        name: TriplesFactory.from_labeled_triples(
            facts.to_numpy().astype(str), create_inverse_triples=name == "train", **numbers
        )
        for name, facts in source.splits.items()
    }
    model = ComplEx(
        triples_factory=splits["train"],
        embedding_dim=WIDTH,
        loss="crossentropy",
        regularizer=None,
        entity_initializer=lambda weights: 0.03 * torch.randn_like(weights),
        random_seed=0,
    )
    loop = LCWATrainingLoop(model=model, triples_factory=splits["train"], optimizer_kwargs={"lr": rate})
    stopwatch = Stopwatch(splits, max(limits))
    try:
        loop.train(splits["train"], num_epochs=10**6, batch_size=BATCH, callbacks=stopwatch, use_tqdm=False)
    except TimeIsUp:
        for limit in limits:
            in_time = [check for check in stopwatch.checks if check[0] <= limit]
            if in_time:
                model.load_state_dict(max(in_time, key=lambda check: check[1])[2])
            yield stopwatch.mrr("test", ["train", "valid"]) if in_time else np.nan


def main(graph: str, plot: Path, seconds: Annotated[list[int], typer.Option()] = (15, 30, 60)) -> None:
    curves = {
        f"PyKEEN ComplEx, learning rate {rate}": (seconds, list(peer_curve(graph, rate, seconds)))
        for rate in LEARNING_RATES
    }
    kgc.train(graph, time=1, text=False)  # loads or compiles the kernels
    curves["kgc --no-text"] = [], []
    for limit in seconds:
        started = time.perf_counter()
        model = kgc.train(graph, time=limit, text=False)
        curves["kgc --no-text"][0].append(time.perf_counter() - started)
        curves["kgc --no-text"][1].append(model.evaluate(graph)["mrr"])

    figure, axes = plt.subplots(figsize=(6.4, 3.8), layout="constrained")
    for name, (times, mrrs) in reversed(curves.items()):
        print(f"| {name} |", *(f"{mrr:.3f} ({spent:.0f} s) |" for spent, mrr in zip(times, mrrs, strict=True)))
        axes.plot(times, mrrs, marker="o", label=name)
    axes.set(
        xscale="log",
        xlabel=f"Seconds of training, with {torch.get_num_threads()} CPU thread(s)",
        ylabel="Test MRR",
        title=graph,
    )
    axes.set_xticks(seconds, map(str, seconds))
    axes.minorticks_off()
    axes.grid(alpha=0.3)
    axes.legend()
    with plt.rc_context({"svg.fonttype": "none"}):
        figure.savefig(plot)


if __name__ == "__main__":
    typer.run(main)
