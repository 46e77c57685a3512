"""XML that is safe to hand to a parser."""

import re
from pathlib import Path
from xml.parsers import expat

from kgc.errors import InputError
from kgc.io.files import read_text

MOST_DEPTH, LONGEST_ENTITY = 1000, 10_000


def checked_xml(path: Path) -> bytes:
    """As UTF-8. It is well formed to its end, and its entities stay small: expat bounds how often they are used."""
    content = re.sub(r"^\s*<\?xml\s.*?\?>", "", read_text(path, in_lines=False), count=1).encode()
    parser, depth = expat.ParserCreate(), 0
    lengths: dict[str, int] = {}

    def refuse(cause: str) -> InputError:
        return InputError(f"{path}, line {parser.CurrentLineNumber}: {cause}")

    def declared(name: str, _: bool, value: str | None, *rest: str | None) -> None:
        if value is None:
            raise refuse(f"the XML entity {name} is in another file, and nothing is fetched")
        lengths[name] = len(value) + sum(lengths.get(used, 0) for used in re.findall(r"&([^;&]+);", value))
        if lengths[name] > LONGEST_ENTITY:
            raise refuse(f"the XML entity {name} is longer than the limit of {LONGEST_ENTITY:,} characters")

    def opened(*_: object) -> None:
        nonlocal depth
        depth += 1
        if depth > MOST_DEPTH:
            raise refuse(f"its elements are nested deeper than the limit of {MOST_DEPTH}")

    def closed(_: str) -> None:
        nonlocal depth
        depth -= 1

    parser.EntityDeclHandler, parser.StartElementHandler, parser.EndElementHandler = declared, opened, closed
    try:
        parser.Parse(content, True)
    except expat.ExpatError as error:
        raise refuse(f"this is not well-formed XML: {expat.ErrorString(error.code)}") from error
    # The RDF parser also takes a declaration from inside a comment, or a second one of a name.
    if content.count(b"<!ENTITY") > len(lengths) and re.search(rb"<!ENTITY[^>]*&[^#]", content):
        raise InputError(f"{path} declares an XML entity twice or in a comment, and builds entities from others")
    return content
