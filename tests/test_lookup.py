import pytest

from kgc.errors import InputError
from kgc.graph import Vocabulary
from kgc.lookup import Lookup

IDS = ["007", "7", "Paris", "paris", "q1", "q2", "q3"]
LOOKUP = Lookup(
    Vocabulary(IDS, ["Bond", "007", "Paris", "paris", "Mercury", "Mercury", "São Tomé"], [""] * 7), "entity"
)


@pytest.mark.parametrize(
    ("text", "id_"), [("007", "007"), ("7", "7"), ("paris", "paris"), (" bond ", "007"), ("sa\u0303o_tomé", "q3")]
)
def test_ids_names_and_other_spellings(text, id_):
    assert IDS[LOOKUP(text)] == id_


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Mercury", "'q1'.*'q2'"),
        ("PARIS", "'Paris', 'paris'"),
        ("Bnod", r"did you mean '007' \(Bond\)"),
        ("zzz", "'zzz'$"),
    ],
)
def test_misses_and_shared_names_list_the_options(text, message):
    with pytest.raises(InputError, match=message):
        LOOKUP(text)


def test_a_search_gives_exact_names_then_beginnings_then_parts_or_else_near_spellings():
    names = ["New York", "Yorkshire", "York", "Cork"]
    lookup = Lookup(Vocabulary(list("abcd"), names, [""] * 4), "entity")
    assert [match.name for match in lookup.search("york", 10)] == ["York", "Yorkshire", "New York"]
    assert [match.id for match in lookup.search("Yorkshyre", 1)] == ["b"]
    assert len(lookup.search("", 10)) == 4
