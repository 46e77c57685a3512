"""A user's file as bytes or text, within limits that no real file comes near."""

import gzip
import math
import zlib
from pathlib import Path

import charset_normalizer

from kgc.errors import InputError

MOST_BYTES = 4 << 30
MOST_COMPRESSION, ALWAYS_ALLOWED_BYTES = 250, 32 << 20
LONGEST_LINE = 1 << 20
ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]  # by precedence
MOST_GARBLE = 0.3  # any bytes decode as Windows-1252, but other encodings mostly come out garbled


def extension(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def check_size(path: Path, packed: int, unpacked: int) -> None:
    if max(path.stat().st_size, unpacked) > MOST_BYTES:
        raise InputError(f"{path} holds more than the limit of {MOST_BYTES >> 30} GiB")
    if unpacked > max(MOST_COMPRESSION * packed, ALWAYS_ALLOWED_BYTES):
        raise InputError(f"{path} unpacks to over {MOST_COMPRESSION} times its size; if it should, unpack it first")


def read_bytes(path: Path, in_lines: bool = False) -> bytes:
    """The limits are checked in a first pass, so that refusing a file takes no memory."""
    try:
        with path.open("rb") as stored:
            file = gzip.GzipFile(fileobj=stored) if path.suffix.lower() == ".gz" else stored
            if stored.seekable():  # a pipe can be read only once
                while block := file.read(LONGEST_LINE):
                    check_size(path, stored.tell(), file.tell())
                    if in_lines and len(block) == LONGEST_LINE and b"\n" not in block and b"\r" not in block:
                        raise InputError(f"{path} has a line that is longer than the limit of {LONGEST_LINE >> 20} MiB")
                file.seek(0)
            return file.read()
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path} cannot be read: {getattr(error, 'strerror', None) or error}") from error


def read_text(path: Path, in_lines: bool = True) -> str:
    fitting = charset_normalizer.from_bytes(
        read_bytes(path, in_lines), cp_isolation=ENCODINGS, threshold=math.inf, preemptive_behaviour=False
    )
    decoded = min(fitting, key=lambda match: ENCODINGS.index(match.encoding), default=None)
    if decoded is None or "\0" in str(decoded):
        raise InputError(f"{path} is not a text table; save it as CSV or TSV in UTF-8")
    if decoded.encoding == "cp1252" and decoded.chaos > MOST_GARBLE:
        raise InputError(f"{path} is in neither UTF-8, UTF-16 nor Windows-1252; save it as UTF-8")
    return str(decoded)
