"""Change a model's graph, and leave what it has learned as it is."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl
import torch
from torch import Tensor

from kgc.answers import Update
from kgc.budget import Budget
from kgc.checkpoint import restored
from kgc.encoders import Embedder, TextModel
from kgc.encoders.sentences import encode_texts, entity_texts
from kgc.errors import InputError
from kgc.graph import Graph, Ints, Split, Vocabulary
from kgc.io.contents import NO_DETAILS, NO_FACTS, ROLES, entity_ids, texts_of
from kgc.io.entities import ENTITY_HEADER, entity_table
from kgc.io.formats import Tabular, read_table
from kgc.io.graphs import Columns, Source
from kgc.io.lists import read_reviewed
from kgc.io.numbering import build_graph, details_of, named, numbered, places_among
from kgc.io.rdf import local_name
from kgc.io.stored_graphs import Remarks
from kgc.model import Model
from kgc.progress import log

MOST_LISTED = 5
MOST_DRIFT = 0.25  # facts added or removed, as a share of those that it was trained with


@dataclass
class Changes:
    """Facts by id. One that is both removed and added stays."""

    added: pl.DataFrame = field(default_factory=NO_FACTS.clone)
    removed: pl.DataFrame = field(default_factory=NO_FACTS.clone)
    rejected: pl.DataFrame = field(default_factory=NO_FACTS.clone)
    details: pl.DataFrame = field(default_factory=NO_DETAILS.clone)

    @classmethod
    def read(
        cls,
        graph: Graph,
        add: Tabular | None,
        remove: Tabular | None,
        reviewed: Tabular | None,
        entities: Tabular | None,
        columns: Columns,
    ) -> Changes:
        known: Sequence[Collection[str]] = graph.entities.numbers, graph.relations.numbers
        changes, notes = cls(), []
        if add is not None:
            source = Source.read(add, columns=columns, known=known)
            if source.has_verdicts:
                raise InputError(f"{source.name} has verdicts, which adding it would ignore; give it as --reviewed")
            changes.added, changes.details, notes = source.splits["train"], source.details, source.notes
        if remove is not None:
            source = Source.read(remove, "train", ["valid"], columns=columns, known=known)
            changes.removed, notes = source.frame, notes + source.notes
        if reviewed is not None:
            accepted, changes.rejected = read_reviewed(reviewed)
            changes.added = _union(changes.added, accepted)
            for fact in _both(changes.added, changes.rejected).rows()[:1]:
                raise InputError(f"the fact {fact} is both accepted and rejected")
        if entities is not None:
            ids = pl.concat([pl.Series(graph.entities.ids), entity_ids(changes.added)])
            rows = entity_table(read_table(entities, 2, ENTITY_HEADER), ids)
            changes.details, notes = pl.concat([changes.details, rows.details]), notes + rows.notes
        _refuse_names(graph.entities, entity_ids(changes.added), texts_of(changes.details, "row")["id"])
        _refuse_names(graph.relations, changes.added["relation"].unique(), NO_FACTS["relation"])
        for note in notes + _respelled(graph.entities, entity_ids(changes.added)):
            log.warning(note)
        return changes


def _refuse_names(known: Vocabulary, given: pl.Series, declared: pl.Series) -> None:
    """Taken for a new id, a name would make a twin, which would then win every lookup of that name."""
    ids = dict(zip(known.names, known.ids, strict=True))
    for text in sorted(ids.keys() & set(given) - known.numbers.keys() - set(declared))[:1]:
        raise InputError(
            f"{text!r} is no id, but the name of {ids[text]!r}; facts are added by id. "
            "If it is the id of a new entity, give it a row in --entities"
        )


def _respelled(known: Vocabulary, given: pl.Series) -> list[str]:
    """Queries forgive case, so a user may expect an update to."""
    new = sorted(set(given) - known.numbers.keys())
    ids = {id_.casefold(): id_ for id_ in known.ids} if new else {}
    twins = [f"{id_!r} beside {ids[id_.casefold()]!r}" for id_ in new if id_.casefold() in ids]
    return [f"Ids are exact, so these are new entities: {_first_few(twins)}."] if twins else []


def _first_few(texts: list[str]) -> str:
    return ", ".join(texts[:MOST_LISTED]) + ", ..." * (len(texts) > MOST_LISTED)


def update_model(model: Model, changes: Changes) -> tuple[Model, Update]:
    old = model.split.graph
    leaving = _without(_union(changes.removed, changes.rejected), changes.added)
    before = _union(named(old.facts, old), model.remarks.waiting)
    after = _union(_without(before, leaving), changes.added)
    learned = pl.col("relation").is_in(old.relations.ids)
    facts, waiting = after.filter(learned), after.filter(~learned)
    held_out = named(model.split.held_out, old).with_row_index()
    still_held_out = _without(held_out, leaving)

    listed = _union(_listed(old, _union(before, held_out.select(ROLES))), texts_of(changes.details, "row").select("id"))
    entities = pl.concat([entity_ids(after), entity_ids(still_held_out), listed["id"]]).unique().sort()
    graph = build_graph(entities.to_list(), old.relations.ids, facts, _described(old, changes.details))
    split = Split(
        graph,
        numbered(still_held_out, graph.entities.ids, old.relations.ids),
        model.split.folds[still_held_out["index"].to_numpy()],
    )
    if not len(split.fitting_facts):
        raise InputError("this would leave the model with no fact to answer from, so nothing was changed")

    origins = places_among(entities, old.entities.ids)
    added, removed = len(_without(after, before)), len(_without(before, after))
    drift = model.drift or {"trained_facts": len(old.facts), "changed_facts": 0}
    drift = drift | {"changed_facts": drift["changed_facts"] + added + removed}
    rejected = _without(_union(model.remarks.rejected, changes.rejected), changes.added)
    report = Update(
        added=added,
        already_held=len(changes.added) - added,
        removed=removed,
        not_held=len(_without(_without(changes.removed, before), held_out.select(ROLES))),
        rejected=len(changes.rejected),
        new_entities=int((origins < 0).sum()),
        gone_entities=len(old.entities) - int((origins >= 0).sum()),
        retraining_due=_reasons_to_retrain(waiting, drift),
    )
    return replace(_carried_over(model, split, origins), remarks=Remarks(rejected, waiting), drift=drift), report


def _listed(graph: Graph, facts: pl.DataFrame) -> pl.DataFrame:
    """The entities that have a row of their own, and so stay without facts."""
    entities = graph.entities
    stays = places_among(pl.Series(entities.ids), entity_ids(facts).to_list()) < 0
    stays[graph.typings[:, 0]] = True
    texts = zip(entities.ids, entities.names, entities.descriptions, strict=True)
    stays |= np.array([bool(description) or name not in (id_, local_name(id_)) for id_, name, description in texts])
    return pl.DataFrame({"id": entities.ids}).filter(stays)


def _described(old: Graph, new: pl.DataFrame) -> pl.DataFrame:
    """New texts replace old ones, except for names that were only taken from an IRI."""
    taken = pl.Series(
        [local_name(id_) == text for id_, text in zip(new["id"], new["text"], strict=True)], dtype=pl.Boolean
    )
    return pl.concat([new.filter(taken), details_of(old), new.filter(~taken)])


def _carried_over(model: Model, split: Split, origins: Ints) -> Model:
    """`origins` has each entity's earlier number, or -1. A new one is embedded by its neighbours alone."""
    new, device = origins < 0, model.device

    def rows(table: Tensor) -> Tensor:
        return table[origins] * torch.from_numpy(~new).to(table)[:, None]

    state = model.embedder.state_dict()
    state["free_vectors"] = rows(state["free_vectors"])
    embedder, codes = restored(Embedder.like(state), state, device), model.codes[origins]
    if new.any():
        vectors = embedder.space(split.adjacency(split.graph.facts)).vectors
        codes[new] = model.quantizer.unique_codes(vectors[np.flatnonzero(new)], taken=codes[~new])

    text, refinement = model.text, model.refinement
    if text:
        sentences = _sentences(text, model.settings["sentence_encoder"], model.split.graph, split.graph, origins)
        state = text.state_dict() | {"sentences": sentences}
        text = restored(TextModel.like(state), state, device)
    if refinement:
        refinement = replace(refinement, parts=refinement.parts[origins])
    return replace(model, split=split, embedder=embedder, codes=codes, text=text, refinement=refinement)


def _sentences(text: TextModel, encoder: str, old: Graph, graph: Graph, origins: Ints) -> Tensor:
    """An entity with only an id gets the mean vector, which says nothing: the encoder takes seconds to load."""
    before, texts = (np.array(entity_texts(each), object) for each in (old, graph))
    vectors, changed = text.sentences[origins], (origins < 0) | (before[origins] != texts)
    vectors[changed] = text.sentences.float().mean(0).half()
    if (unread := changed & (texts != "") & (texts != np.array(graph.entities.ids, object))).any():
        encoded = encode_texts(texts[unread].tolist(), Budget(), vectors.device, encoder)
        if encoded is None:
            raise InputError(
                "the new texts need the sentence encoder that the model was trained with; nothing was changed"
            )
        vectors[unread] = encoded.to(vectors)
    return vectors


def _reasons_to_retrain(waiting: pl.DataFrame, drift: dict[str, int]) -> list[str]:
    reasons = []
    if len(waiting):
        relations = waiting["relation"].unique(maintain_order=True)
        listed = _first_few(list(map(repr, relations)))
        reasons.append(f"{len(waiting):,} facts of new relations ({listed}) are kept, but are not used until then")
    if drift["changed_facts"] > MOST_DRIFT * drift["trained_facts"]:
        reasons.append("{changed_facts:,} facts have changed since it was trained on {trained_facts:,}".format(**drift))
    return reasons


def _union(first: pl.DataFrame, second: pl.DataFrame) -> pl.DataFrame:
    return pl.concat([first, second]).unique(maintain_order=True)


def _without(facts: pl.DataFrame, others: pl.DataFrame) -> pl.DataFrame:
    return facts.join(others, ROLES, "anti", maintain_order="left")


def _both(facts: pl.DataFrame, others: pl.DataFrame) -> pl.DataFrame:
    return facts.join(others, ROLES, "semi")
