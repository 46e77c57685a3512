"""The default method: weigh what names, synonyms and instances say of a pair, and match one to one."""

import numpy as np
import polars as pl

from kgc.candidates import Floats
from kgc.graph import among
from kgc.matching.assignment import Pairs, beliefs, csls, mutually_best
from kgc.matching.classes.names import NameLikeness, equal_names, nearest
from kgc.matching.classes.profiles import Encode, Profile, encoded
from kgc.matching.classes.verdict import BOTH, Verdict, totals
from kgc.matching.views import View

ENCODED_BESIDE_NAMES, ENCODED_WITHOUT_NAMES = 180_000, 510_000  # characters, of all classes together
FEWEST_ENCODED, MOST_ENCODED = 6, 200  # of one class
MOST_HOLDERS = 20  # a name that more classes have says nothing, and would pair them all
LEAST_CONFIDENCE = 0.3
UNRELATED = 0.25  # the cosine of classes that only happen to be each other's nearest
# A feature's weight in the log-odds where the encoder has read both names, and where it has not.
WEIGHTS = {
    "any pair": (-9.0, -4.0),
    "equal names": (3.0, 8.0),
    "meaning": (12.0, 0.0),
    "spelling": (3.5, 4.0),
    "both have instances": (0.0, 3.0),
    "instances": (1.0, 13.0),
    "shared instances": (2.0, 9.0),
    "name and instances": (3.0, 10.0),
}
# The weights suit graphs in which three classes in four have a partner. `_chances` corrects for others.
USUAL_PRIOR, LEAST_UNMATCHED, SHIFTS, PRIOR_ROUNDS = -2.3, 5, (-1.0, 4.0), 6


def match_by_default(left: Profile, right: Profile, encode: Encode, rng: np.random.Generator) -> Verdict:
    samples = _to_encode(left, right)
    meanings, instances = encoded((left, right), samples, encode)
    names, equal = NameLikeness(left.labels, right.labels, meanings, rng), equal_names(left.labels, right.labels)
    centres = View.of(*map(_centres, samples, instances, (len(left), len(right)), strict=True))
    crossed = View(names.main_meanings.left, centres.right), View(centres.left, names.main_meanings.right)
    shared = shared_instances(left, right)
    pairs = Pairs.of([equal, shared.select(BOTH).unique().to_numpy(), *names.proposals(), *nearest(centres, *crossed)])

    likeness, counts = centres.cosines(pairs), totals(shared, pl.len(), pairs)
    described = [view.cosines(pairs) for view in crossed]
    evidence = {
        "equal names": among(pairs.rows, equal),
        "meaning": names.closest_meanings(pairs),
        "spelling": names.spellings.cosines(pairs).clip(min=0),
        "instances": likeness,
        "shared instances": counts,
        "name and instances": np.max(described, 0),
    }
    features = evidence | {
        "any pair": 1,
        "both have instances": likeness != 0,
        "instances": _contrast(pairs, likeness),
        "shared instances": _overlap(left, right, pairs, counts) ** 0.25,
        "name and instances": sum((each - UNRELATED) * (each != 0) for each in described),
    }
    named = evidence["meaning"] != 0
    log_odds = np.sum([np.where(named, *WEIGHTS[name]) * values for name, values in features.items()], 0)
    chances = _chances(pairs, log_odds, len(left), len(right))
    return Verdict(pairs, chances, mutually_best(pairs, chances) & (chances >= LEAST_CONFIDENCE), evidence)


def shared_instances(left: Profile, right: Profile) -> pl.DataFrame:
    own, other = (side.sample.filter(pl.len().over("hash") <= MOST_HOLDERS) for side in (left, right))
    return own.select("class", "hash", "name").join(other.select("class", "hash"), "hash")


def _to_encode(left: Profile, right: Profile) -> list[pl.DataFrame]:
    """What small classes do not use goes to the large ones."""
    in_all = ENCODED_BESIDE_NAMES if left.labels.to_encode and right.labels.to_encode else ENCODED_WITHOUT_NAMES
    both = pl.concat([left.sample, right.sample])
    costs = np.bincount(both["place"], both["name"].str.len_chars(), minlength=1).cumsum()
    most = np.searchsorted(costs, in_all, "right").clip(FEWEST_ENCODED, MOST_ENCODED)
    return [side.sample.filter(pl.col("place") < most) for side in (left, right)]


def _centres(sample: pl.DataFrame, vectors: Floats, classes: int) -> Floats:
    """What all of a graph's classes have in common, such as its way of spelling, is taken away."""
    sums, counts = np.zeros((classes, vectors.shape[1]), np.float32), np.bincount(sample["class"], minlength=classes)
    np.add.at(sums, sample["class"].to_numpy(), vectors)
    means = sums / counts.clip(min=1)[:, None]
    return ((means - means.sum(0) / (np.count_nonzero(counts) + 10)) * (counts > 0)[:, None]).astype(np.float32)


def _contrast(pairs: Pairs, cosines: Floats) -> Floats:
    """CSLS, held down where a class has so few rivals that anything would stand out."""
    return np.minimum(csls(pairs, cosines), 2 * (cosines - UNRELATED)) * (cosines != 0)


def _overlap(left: Profile, right: Profile, pairs: Pairs, counts: Floats) -> Floats:
    """The cosine of two sets of names, over the range of hashes that both samples cover."""
    drawn = np.stack([left.drawn_shares[pairs.lefts], right.drawn_shares[pairs.rights]])
    comparable = np.stack([left.sizes[pairs.lefts], right.sizes[pairs.rights]]) * drawn.min(0) / drawn
    return counts / (np.sqrt(comparable.prod(0)) + 3)


def _chances(pairs: Pairs, log_odds: Floats, lefts: int, rights: int) -> Floats:
    """The prior odds of a pair are matches / (unmatched lefts * unmatched rights), which the chances estimate."""
    chances = beliefs(pairs, log_odds).chances
    for _ in range(PRIOR_ROUNDS):
        matches = chances.sum()
        prior = (matches + 1) / ((lefts - matches + LEAST_UNMATCHED) * (rights - matches + LEAST_UNMATCHED))
        chances = beliefs(pairs, log_odds + np.clip(np.log(prior) - USUAL_PRIOR, *SHIFTS)).chances
    return chances
