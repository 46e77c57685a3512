"""The default method: weigh all the evidence on some candidate pairs, match, and let the matches be evidence."""

from dataclasses import replace

import numpy as np
import torch
from scipy.sparse import csr_array

from kgc.candidates import Floats
from kgc.graph import Ints
from kgc.matching.assignment import Pairs, beliefs
from kgc.matching.names import Names
from kgc.matching.neighbours import Edges, Neighbourhoods
from kgc.matching.task import Outcome, Task
from kgc.matching.views import spread_labels, translated_traits
from kgc.matching.weighing import fit_weights
from kgc.progress import batches

FITTING_ROUNDS, LAST_ROUNDS, ROUNDS_BEFORE_MEANINGS = 7, 3, 4
SETTLED = 0.99
LEAST_ANCHOR, LEAST_KEPT = 0.05, 1e-3
PARTNERED_LOG_ODDS = 3.0
# Where fitting starts, and all there is without seeds.
START = {
    "shared": 1.0,
    "shared share": 3.0,
    "agreeing": 1.0,
    "agreeing share": 1.0,
    "deciding": 1.0,
    "fewer unshared": -1.0,
    "more unshared": -0.5,
    "degrees apart": -0.5,
    "two steps": 3.0,
    "one step and two": 1.0,
    "relations": 2.0,
    "attributes": 3.0,
    "meaning": 5.0,
    "spelling": 3.0,
    "neighbours' names": 4.0,
    "texts": 3.0,
    "translation": 3.0,
    "close meaning": 3.0,
    "close spelling": 5.0,
    "close neighbours' names": 0.0,
    "close texts": 2.0,
    "close translation": 1.0,
}
# The values at which a feature speaks neither for a pair nor against it, where that is not zero.
NEUTRAL = {"shared": 1.0, "agreeing": 1.0, "shared share": 0.5, "two steps": 0.3, "relations": 0.5, "attributes": 0.5}
NEUTRAL |= {"neighbours' names": 0.2, "spelling": 0.2}


def align_in_rounds(task: Task, rng: np.random.Generator, device: torch.device) -> Outcome:
    """Some seeds are held out at first, to learn the weights from. The last rounds have them all."""
    fitting, held_out = task.holding_out(rng)
    evidence = _Evidence(fitting, rng)
    outcome, weights = Outcome(Pairs.of([]), np.empty(0), np.empty(0)), None
    for done in batches(FITTING_ROUNDS + LAST_ROUNDS, 1, "Matching"):
        now = fitting if done.start < FITTING_ROUNDS else task
        if done.start == ROUNDS_BEFORE_MEANINGS:
            evidence.read_meanings(outcome, now, device)
        pairs, features = evidence.after(outcome, now)
        table = np.stack(
            [np.ones(len(pairs.lefts)), *(own - NEUTRAL.get(name, 0) for name, own in features.items())],
            1,
            dtype=np.float32,
        )
        start = np.array([0.0, *map(START.__getitem__, features)], np.float32)
        weights = start if weights is None else weights
        if len(held_out) and now is fitting:
            weights = fit_weights(pairs, table, held_out, start, weights)
        chances = beliefs(pairs, table @ weights + PARTNERED_LOG_ODDS * now.pools[0][pairs.lefts]).chances
        outcome = Outcome(pairs, chances, chances)
    return outcome


class _Evidence:
    def __init__(self, task: Task, rng: np.random.Generator) -> None:
        self.rng, self.edges = rng, (Edges.of(task.left), Edges.of(task.right))
        self.names = Names(task.left, task.right, rng)
        self.alike = Pairs.of(self.names.proposals(task.pools)).rows

    def read_meanings(self, outcome: Outcome, task: Task, device: torch.device) -> None:
        """The sentence encoder would take most of the time, so it reads only the names that are still in doubt."""
        unsettled = replace(task, seeds=np.concatenate([task.seeds, outcome.pairs.rows[outcome.chances > SETTLED]]))
        self.alike = np.concatenate([self.alike, *self.names.read_meanings(unsettled.pools, device)])

    def after(self, outcome: Outcome, task: Task) -> tuple[Pairs, dict[str, Floats]]:
        left, right, matched = task.left, task.right, _matched(outcome, task)
        neighbourhoods = Neighbourhoods(*self.edges, matched)
        proposed: list[Ints] = [neighbourhoods.proposals(task.pools, side) for side in (0, 1)]
        pairs = task.possible(Pairs.of([self.alike, outcome.pairs.rows[outcome.chances > LEAST_KEPT], *proposed]))

        far, *crossed = (view.cosines(pairs) for view in spread_labels(left, right, matched, self.rng))
        features = neighbourhoods.features(pairs) | {"two steps": far, "one step and two": np.mean(crossed, 0)}
        for name in "relations", "attributes":
            traits = getattr(left, name), getattr(right, name)
            if all(each.nnz for each in traits):
                features[name] = translated_traits(traits[0], traits[1], matched, self.rng).cosines(pairs)
        return pairs, features | self.names.features(pairs, matched, self.rng)


def _matched(outcome: Outcome, task: Task) -> csr_array:
    open_ = (task.pools[0][outcome.pairs.lefts] >= 0) & (task.pools[1][outcome.pairs.rights] >= 0)
    likely = open_ & (outcome.chances > LEAST_ANCHOR)
    seeds = Pairs.of([task.seeds]).matrix(np.ones(len(task.seeds)), task.shape)
    return seeds + outcome.pairs.where(likely).matrix(outcome.chances[likely], task.shape)
