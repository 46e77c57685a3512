"""Entities' names, types and descriptions as vectors, from a small pretrained sentence encoder."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from kgc.budget import Budget
from kgc.graph import Graph
from kgc.hub import cap_hub_timeout
from kgc.progress import batches, log

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
MOST_TOKENS, MOST_CHARACTERS = 48, 220
MOST_TYPES = 3
BATCH = 512
SLACK = 0.25  # the share of its time by which it may overrun, since giving up wastes all that it did
FIRST_JUDGED_AT = 0.05  # of the work
# Rough costs, by which an encoder that could not finish is not even loaded.
SECONDS_TO_LOAD, CHARACTERS_PER_CORE_SECOND, CORES_PER_GPU = 10, 11_000, 100


def entity_texts(graph: Graph) -> list[str]:
    """As "name (type, type): description". An id stands for a missing name, unless it has a digit."""
    types: list[list[str]] = [[] for _ in graph.entities.ids]
    for entity, type_ in graph.typings.tolist():
        types[entity].append(graph.types.names[type_])
    texts = []
    for id_, name, description, own_types in zip(
        graph.entities.ids, graph.entities.names, graph.entities.descriptions, types, strict=True
    ):
        text = name if name != id_ or not any(map(str.isdigit, id_)) else ""
        text += f" ({', '.join(own_types[:MOST_TYPES])})" if own_types else ""
        text += f": {description}" if description else ""
        texts.append(text.strip(": ")[:MOST_CHARACTERS])
    return texts


def encode_entities(graph: Graph, budget: Budget, device: torch.device) -> Tensor | None:
    """[entities, width], or nothing if the graph has no text, the time is too short, or the encoder is out of reach."""
    entities = graph.entities
    if entities.names == entities.ids and not any(entities.descriptions) and not len(graph.typings):
        return None
    return encode_texts(entity_texts(graph), budget, device, ENCODER)


def encode_texts(all_texts: list[str], budget: Budget, device: torch.device, name: str) -> Tensor | None:
    texts, places = np.unique(np.array(all_texts, object), return_inverse=True)
    cores = torch.get_num_threads() if device.type == "cpu" else CORES_PER_GPU
    seconds = SECONDS_TO_LOAD + sum(map(len, texts)) / (CHARACTERS_PER_CORE_SECOND * cores)
    if seconds > budget.remaining:
        log.info("The sentence encoder is left out: it needs about %.0f s, too much of this time limit.", seconds)
        return None
    if (encoder := _load(name, budget, device)) is None:
        return None

    lengths = np.array([len(text) for text in texts])
    order = np.argsort(-lengths, kind="stable")  # so that little is padding
    vectors, allowed = torch.empty(len(texts), encoder.get_embedding_dimension()), budget.remaining
    started = budget.clock()
    for rows in batches(len(texts), BATCH, "Reading texts"):
        done = lengths[order[: rows.start]].sum() / lengths.sum()
        if done > FIRST_JUDGED_AT and (budget.clock() - started) * (1 / done - 1) > budget.remaining + SLACK * allowed:
            log.warning("The sentence encoder is left out: it is too slow here for this time limit.")
            return None
        encoded = encoder.encode(texts[order[rows]].tolist(), batch_size=BATCH // 4, show_progress_bar=False)
        vectors[order[rows]] = torch.from_numpy(encoded)
    return vectors[places]


def _load(name: str, budget: Budget, device: torch.device) -> Any:
    from sentence_transformers import SentenceTransformer  # takes seconds, and answering does not need it
    from transformers.utils.logging import disable_progress_bar

    cap_hub_timeout()
    disable_progress_bar()
    try:
        with budget.paused():  # it may be a first download
            encoder = SentenceTransformer(name, device=str(device))
    except OSError as error:
        cause = str(error).splitlines()[0]
        log.warning("The sentence encoder %s is left out, as it cannot be loaded: %s", name, cause)
        return None
    encoder.max_seq_length = MOST_TOKENS
    return encoder
