"""How much a prompt holds. It is stored with each reranker, which must be asked as it was trained."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Layout:
    """Texts are limited in tokens, since time is in proportion to those. All but `name` concern the default form."""

    name: int = 12
    query_description: int = 32
    candidate_description: int = 12
    digits: int = 2  # of each code; the first say most
    facts: int = 3  # of the query's entity
    shortlist: int = 24
    learned_verdict: bool = True  # two new tokens, in place of the words yes and no
