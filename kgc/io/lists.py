"""Tables that are not graphs: queries, facts to score, reviewed facts and allowed answers."""

import polars as pl

from kgc.errors import InputError
from kgc.io.contents import ROLES, Triple
from kgc.io.entities import ID_COLUMNS
from kgc.io.facts import TRUE, FactTable
from kgc.io.formats import Tabular, read_table
from kgc.io.headers import Header
from kgc.progress import log

ACCEPTING = [*TRUE, "accept", "accepted", "ok"]
REJECTING = ["false", "f", "no", "n", "0", "reject", "rejected"]


def read_queries(source: Tabular) -> list[Triple]:
    """Every row, also one that cannot be answered. A first row without `?` above rows with one is a header."""
    table = _every_row(source)
    asks = table.facts[1:].select(pl.any_horizontal(pl.all() == "?").any()).item()
    if table.may_have_header and asks and all(table.facts.row(0)) and table.starts_apart([table]):
        table.drop_first_row(check=False)
        log.warning(table.rest.notes[-1])
    return table.facts.rows()


def read_facts_to_score(source: Tabular) -> list[Triple]:
    """Every row, also one that cannot be scored. Only a header of known column names is taken for one."""
    return _every_row(source).facts.rows()


def read_reviewed(source: Tabular) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The accepted facts and the rejected ones. A row with no verdict is neither."""
    table = FactTable.of(read_table(source, 3, [*ROLES, "verdict"]))
    contents = table.contents()
    if (verdicts := table.verdicts) is None:
        raise InputError(f"{table.body.name} needs the columns head, relation, tail and verdict, the last yes or no")
    for row in (~verdicts.is_in(["", *ACCEPTING, *REJECTING])).arg_true()[:1]:
        raise InputError(f"{table.body.where(row)}: a verdict is yes, no or empty, not {verdicts[row]!r}")
    if contents.rows["incomplete"]:
        log.warning(contents.notes[-1])
    return contents.facts.filter(verdicts.is_in(ACCEPTING)), contents.facts.filter(verdicts.is_in(REJECTING))


def read_ids(source: Tabular) -> list[str]:
    """One on each line, or a table's column named id."""
    table = read_table(source, 2) if str(source).lower().endswith(".csv") else read_table(source, 1)
    place = Header.of(table).find(ID_COLUMNS)
    if place is None:
        table.refuse_wider(1, "give one id on each line, or name the column id")
    return table[int(table.has_header or place is not None) :].column(place or 0).to_list()


def _every_row(source: Tabular) -> FactTable:
    table = FactTable.of(read_table(source, 3, ROLES), titles=False)
    if not len(table.facts):
        raise InputError(f"{table.body.name} has no row below its header")
    return table
