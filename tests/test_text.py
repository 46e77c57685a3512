"""The real sentence encoder, on a graph in which only the texts say where an item belongs."""

from types import SimpleNamespace

import numpy as np
import pytest
from support import CPU, vocabulary

import kgc
from kgc.budget import Budget
from kgc.demo import GRAPH
from kgc.encoders import encode_entities
from kgc.graph import Graph

KINDS = {
    "animal": "horse wolf sparrow salmon tiger rabbit",
    "vehicle": "lorry bicycle tram scooter bus van",
    "fruit": "apple mango cherry banana plum peach",
    "colour": "crimson blue yellow purple green turquoise",
    "instrument": "violin flute trumpet piano cello oboe",
}


@pytest.fixture(scope="module")
def graph(tmp_path_factory):
    """Each item has one fact, so a held-out one has no edge. Its description is a word that training never met."""
    folder, rng = tmp_path_factory.mktemp("described"), np.random.default_rng(0)
    descriptions = []
    for split, words, count in ("train", slice(4), 300), ("valid", slice(4, 6), 400), ("test", slice(4, 6), 40):
        kinds = {f"{split}{number}": rng.choice(list(KINDS)) for number in range(count)}
        (folder / f"{split}.tsv").write_text("".join(f"{item}\tis\t{kind}\n" for item, kind in kinds.items()))
        descriptions += [f"{item}\t{rng.choice(KINDS[kind].split()[words])}\n" for item, kind in kinds.items()]
    (folder / "entity_descriptions.tsv").write_text("".join(descriptions))
    (folder / "entity_types.tsv").write_text("".join(f"{kind}\tkind\n" for kind in KINDS))
    return folder


@pytest.fixture(autouse=True)
def short_training(monkeypatch):
    monkeypatch.setattr("kgc.encoders.training.ENCODER_STEPS", 20)
    monkeypatch.setattr("kgc.retrieval.training.FEWEST_STEPS", 50)


@pytest.fixture
def no_encoder(monkeypatch):
    def refuse(*args, **kwargs):
        raise AssertionError("the sentence encoder was loaded")

    monkeypatch.setattr("sentence_transformers.SentenceTransformer", refuse)


def tail_hits(model, graph):
    return model.evaluate(graph)["directions"]["tail"]["hits@1"]


def test_text_finds_answers_that_no_path_leads_to(graph, tmp_path, request):
    trained = kgc.train(graph)
    trained.update(entities=[("newcomer", "", "zebra", "")])
    [answer] = trained.complete("newcomer", relation="is", k=1).answers
    assert (answer.id, answer.confidence > 0.3) == ("animal", True)
    assert trained.evaluate(graph)["stages"]["retrieval"]["directions"]["tail"]["hits@1"] > 0.6
    assert tail_hits(trained, graph) > 0.75
    trained.save(tmp_path)
    request.getfixturevalue("no_encoder")  # a saved model has its vectors
    loaded = kgc.load(tmp_path)
    assert loaded.complete("test0", relation="is") == trained.complete("test0", relation="is")
    assert loaded.model.split.graph.types.ids == ["kind"]


def test_no_text_reads_none_and_loads_no_encoder(graph, no_encoder):
    assert tail_hits(kgc.train(graph, text=False), graph) < 0.45  # chance is 0.2


def test_the_encoder_is_not_loaded_for_bare_ids_or_a_short_limit(graph, no_encoder):
    assert kgc.train(graph, time="2s").model.text is None
    assert kgc.train(GRAPH / "test.tsv").model.text is None


def test_training_goes_on_when_the_encoder_cannot_be_loaded(graph, tmp_path, monkeypatch, caplog):
    (tmp_path / "config.json").write_text("not a model")
    monkeypatch.setattr("kgc.encoders.sentences.ENCODER", str(tmp_path))
    monkeypatch.setattr("kgc.encoders.sentences.SECONDS_TO_LOAD", -100)
    assert kgc.train(graph, time="2s").complete("test0", relation="is").answers
    assert "cannot be loaded" in caplog.text


@pytest.mark.parametrize(("seconds_a_batch", "finishes"), [(11, True), (20, False)])
def test_a_slow_encoder_is_given_up_early_or_not_at_all(monkeypatch, seconds_a_batch, finishes):
    budget, calls = Budget.parse(100), []

    def encode(texts, **_):
        calls.append(texts)
        budget.clock.excused -= seconds_a_batch
        return np.zeros((len(texts), 4), np.float32)

    slow = SimpleNamespace(get_embedding_dimension=lambda: 4, encode=encode)
    monkeypatch.setattr("kgc.encoders.sentences._load", lambda *_: slow)
    monkeypatch.setattr("kgc.encoders.sentences.BATCH", 1)
    named = Graph(vocabulary(10, list("abcdefghij")), vocabulary(1), np.zeros((0, 3), int))
    assert (encode_entities(named, budget, CPU) is not None) == finishes
    assert len(calls) == (10 if finishes else 1)
