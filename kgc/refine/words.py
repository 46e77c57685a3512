"""Evidence from the words of names and descriptions. It needs no language model."""

from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.sparse import csr_array

from kgc.candidates import Floats
from kgc.compiled import across_threads, routine
from kgc.graph import Graph, Ints
from kgc.refine.traits import Traits

COLUMNS = 6
STEM = r"^(\p{L}{6}).*"  # rough, but for any language that inflects at the end
MOST_WORDS = 128


class Words(NamedTuple):
    """Each entity's words in order: those of its name, and then those of its description."""

    starts: Ints  # [entities + 1]
    name_ends: Ints  # [entities]
    words: Ints
    traits: Traits  # the words by number, and then the types

    @classmethod
    def of(cls, graph: Graph) -> Words:
        entities = len(graph.entities)
        texts = pl.DataFrame({"name": graph.entities.names, "description": graph.entities.descriptions})
        lists = texts.select(pl.all().str.to_lowercase().str.extract_all(r"[\p{L}\p{M}\p{N}]+").list.head(MOST_WORDS))
        joined = lists.select(pl.concat_list(pl.all())).to_series()
        stems = joined.explode().drop_nulls().str.strip_suffix("s").str.replace(STEM, "$1")
        words = stems.rank("dense").to_numpy().astype(np.int64) - 1
        starts = np.append(0, joined.list.len().cum_sum()).astype(np.int64)

        holders = np.append(np.repeat(np.arange(entities), np.diff(starts)), graph.typings[:, 0])
        traits = np.append(words, words.max(initial=-1) + 1 + graph.typings[:, 1])
        by_trait = csr_array((np.ones(len(traits)), (traits, holders)), (traits.max(initial=0) + 1, entities))
        name_ends = starts[:-1] + lists["name"].list.len().to_numpy()
        return cls(starts, name_ends, words, Traits.of(by_trait.indptr, by_trait.indices, entities))

    def mentions(self, queries: Ints, entities: Ints) -> Floats:
        """[queries, places, COLUMNS]: how the query's entity mentions each candidate, and the other way round."""
        return across_threads(_mentions, (self,), queries, entities)


@routine
def _mentions(words: Words, queries: Ints, entities: Ints) -> Floats:
    found = np.zeros((entities.shape[0], entities.shape[1], COLUMNS), np.float32)
    for row in range(len(queries)):
        for place, candidate in enumerate(entities[row]):
            _mention(words, queries[row, 0], candidate, found[row, place, :3])
            _mention(words, candidate, queries[row, 0], found[row, place, 3:])
    return found


@routine
def _mention(words: Words, speaker: int, subject: int, out: NDArray) -> None:
    """The shares of the subject's name that are in the speaker's name and in its description, and how early."""
    total = 1e-9
    for word in words.words[words.starts[subject] : words.name_ends[subject]]:
        weight = np.sqrt(words.traits.weights[word])
        total += weight
        if word in words.words[words.starts[speaker] : words.name_ends[speaker]]:
            out[0] += weight
        for position, said in enumerate(words.words[words.name_ends[speaker] : words.starts[speaker + 1]]):
            if said == word:
                out[1] += weight
                out[2] += weight / np.sqrt(1 + position)
                break
    for column in range(3):
        out[column] /= total
