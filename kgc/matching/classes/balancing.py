"""KGMatcher+'s ways to even out the classes of a training set. A class above the mean size is a majority class."""

import numpy as np
import polars as pl

from kgc.candidates import Floats
from kgc.choices import Balance
from kgc.graph import Ints
from kgc.matching.assignment import places_by_group
from kgc.matching.classes.labels import STOP_WORDS

TELLING_WORDS, SMOTE_NEIGHBOURS = 10, 5


def balanced(instances: pl.DataFrame, vectors: Floats, balance: Balance, seed: int) -> tuple[Floats, Ints, Floats]:
    """The vectors to train on, their classes, and their weights."""
    from imblearn.over_sampling import SMOTE, RandomOverSampler
    from imblearn.under_sampling import RandomUnderSampler
    from sklearn.utils.class_weight import compute_sample_weight

    classes = instances["class"].to_numpy()
    sizes = dict(zip(*np.unique(classes, return_counts=True), strict=True))
    mean = round(len(classes) / len(sizes))
    majority = {number: mean for number, size in sizes.items() if size > mean}
    minority = {number: mean for number, size in sizes.items() if size < mean}
    samplers = []
    if balance.startswith("tfidf"):
        kept = tfidf_places(instances) < mean
        vectors, classes = vectors[kept], classes[kept]
    if balance == "undersample":
        samplers = [RandomUnderSampler(sampling_strategy=majority, random_state=seed)]
    elif balance.endswith("oversample"):
        samplers = [RandomOverSampler(sampling_strategy=minority, random_state=seed)]
    elif balance.endswith("smote") and minority:
        enough = min(SMOTE_NEIGHBOURS + 1, mean)  # SMOTE refuses a class with fewer, so those are repeated first
        samplers = [
            RandomOverSampler(
                sampling_strategy={each: max(sizes[each], enough) for each in minority}, random_state=seed
            ),
            SMOTE(sampling_strategy=minority, k_neighbors=enough - 1, random_state=seed),
        ]
    for sampler in samplers:
        vectors, classes = sampler.fit_resample(vectors, classes)
    return vectors, classes, compute_sample_weight("balanced" if balance == "weights" else None, classes)


def tfidf_places(instances: pl.DataFrame) -> Ints:
    """Each instance's place in its class, by the TF-IDF of the class's most telling words that it holds."""
    words = instances.with_row_index().select("index", "class", word=pl.col("name").str.split(" ")).explode("word")
    counts = words.filter(~pl.col("word").is_in(STOP_WORDS)).group_by("class", "word").len()
    rarity = (instances["class"].n_unique() / pl.len().over("word")).log()
    weighed = counts.with_columns(weight=pl.col("len") * rarity).sort(-pl.col("weight"), "word")
    held = words.join(weighed.group_by("class").head(TELLING_WORDS), ["class", "word"])
    scores = np.bincount(held["index"], held["weight"], len(instances)).astype(np.float32)
    return places_by_group(instances["class"].to_numpy(), scores)
