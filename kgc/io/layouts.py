"""Which of a folder's files, or of a workbook's sheets, hold what."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import polars as pl

from kgc.errors import InputError
from kgc.io.contents import ROLES, Contents, entity_ids, texts_of
from kgc.io.entities import ID_COLUMNS, SIDE_FILES, entity_table, side_file
from kgc.io.facts import FactTable, drop_unknown_headers, named_header
from kgc.io.files import extension
from kgc.io.formats import TABLE_EXTENSIONS, Tabular, read_table, read_tables
from kgc.io.headers import Header
from kgc.io.rdf import RDF_FORMATS, read_rdf
from kgc.io.tables import Table

SPLITS = ("train", "valid", "test")
OTHER_STEMS = {"valid": ("valid", "validation", "val", "dev")}
EXTENSIONS = (*TABLE_EXTENSIONS, *RDF_FORMATS)
DELIMITED = (".tsv", ".txt", ".csv")
_HEADER_FILE = re.compile(r"(.+?)[-_.]?header", re.IGNORECASE)

Parts = list[FactTable | Contents]


@dataclass(frozen=True)
class Reader:
    columns: Sequence[str] | None = None
    known: Sequence[Collection[str]] = ()  # ids by which a first row is told from a header

    def splits(self, source: Tabular, wanted: Sequence[str]) -> dict[str, Contents]:
        """All but a folder of splits is one split: the first that is wanted. Files of other splits are not opened."""
        if not (isinstance(source, Path) and source.is_dir()):
            parts = {wanted[0]: self._file(source)}
        elif not any(find(source, split) for split in SPLITS):
            parts = {wanted[0]: self._export(source)}
        else:
            parts = {split: self._file(file) for split in wanted if (file := find(source, split))}
        drop_unknown_headers([each for each in chain(*parts.values()) if isinstance(each, FactTable)], self.known)
        return {split: Contents.join(map(_contents, own)) for split, own in parts.items()}

    def _file(self, source: Tabular) -> Parts:
        if isinstance(source, Path) and extension(source) in RDF_FORMATS:
            return [read_rdf(source)]
        tables = read_tables(source, self._width, ROLES)
        return [FactTable.of(tables[0], self.columns)] if len(tables) == 1 else self._sorted(tables, str(source))

    def _export(self, folder: Path) -> Parts:
        """Files of edges and of nodes, as Neo4j, KGX and Gephi write them, or files of RDF."""
        files = [file for file in sorted(folder.iterdir()) if file.is_file() and not file.name.startswith((".", "~"))]
        files = [file for file in files if _stem(file).lower() not in SIDE_FILES]
        graphs: Parts = [read_rdf(file) for file in files if extension(file) in RDF_FORMATS]
        tabular = [file for file in files if extension(file) in set(TABLE_EXTENSIONS) - {".txt", ".json"}]
        if not graphs and not tabular:
            raise InputError(f"{folder} has no train split, such as train.tsv, and no other table or RDF file")
        passed = [Contents(notes=[f"{file}: not read"]) for file in files if extension(file) in (".txt", ".json")]
        return graphs + (self._sorted(_with_their_headers(tabular), str(folder)) if tabular else []) + passed

    def _sorted(self, tables: list[Table], name: str) -> Parts:
        parts: Parts = []
        for table in tables:
            if named_header(table) or (self.columns and Header.of(table).find(ID_COLUMNS) is None):
                parts.append(FactTable.of(table, self.columns))
            elif Header.of(table).find(ID_COLUMNS) is not None:
                parts.append(entity_table(table, pl.Series(dtype=pl.String)))
            elif table.spans.max() < len(ROLES):
                parts.append(Contents(notes=[f"{table.name}: not read, as it has neither facts nor a column id"]))
            else:
                raise InputError(
                    f"{table.name} is one of {len(tables)} tables in {name}, and no header says what it holds; "
                    "name its columns head, relation and tail, or id, name and so on, or give the file that is meant"
                )
        return parts

    @property
    def _width(self) -> int:
        return sum(not column.startswith("=") for column in self.columns or ROLES)


def side_files(folder: Path, facts: pl.DataFrame) -> Contents:
    entities, found = entity_ids(facts), Contents()
    for stem, fields in SIDE_FILES.items():
        if file := find(folder, stem):
            about = {"relation": facts["relation"].unique(), "types": texts_of(found.details, "type")["text"]}
            known = about.get(stem.split("_")[0], entities)
            found = Contents.join([found, side_file(read_table(file, 2), fields, known)])
    return found


def find(folder: Path, stem: str) -> Path | None:
    """Where a split is there both as text and in another format, the text counts."""
    stems = OTHER_STEMS.get(stem, (stem,))
    found = [
        file for file in sorted(folder.iterdir()) if extension(file) in EXTENSIONS and _stem(file).lower() in stems
    ]
    found = [file for file in found if extension(file) in DELIMITED] or found
    if len(found) > 1:
        raise InputError(f"{folder} holds both {found[0].name} and {found[1].name}; keep one")
    return found[0] if found else None


def _with_their_headers(files: list[Path]) -> list[Table]:
    """Neo4j may keep the header of `roles.csv`, or of `roles-part1.csv`, in `roles_header.csv`."""
    headers = {match[1]: file for file in files if (match := _HEADER_FILE.fullmatch(_stem(file)))}
    tables = []
    for file in files:
        if file not in headers.values():
            stem = max((stem for stem in headers if file.name.startswith(stem)), key=len, default=None)
            for table in read_tables(file, 2):
                tables.append(table.under(read_table(headers[stem], 2).row(0)) if stem else table)
    return tables


def _stem(file: Path) -> str:
    return Path(re.sub(r"(?i)\.gz$", "", file.name)).stem


def _contents(part: FactTable | Contents) -> Contents:
    return part.contents() if isinstance(part, FactTable) else part
