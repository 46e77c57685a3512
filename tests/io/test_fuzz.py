"""A damaged file is read or refused, and never crashes. KGC_FUZZ_ROUNDS makes it thorough."""

import os
import random
import shutil
from contextlib import suppress

from support import read, shared

from kgc.errors import InputError
from kgc.io.inspection import summary

PIECES = [
    *(bytes([byte]) for byte in b"\"',;\t\n\r |#:<>[]{}\\=0\x00\xff"),
    b"\\ud800",
    b"head",
    b"type",
    b":ID",
    b"null",
]


def damaged(content, rng):
    content = bytearray(content[: rng.choice([None, None, rng.randrange(len(content) + 1), rng.randrange(120)])])
    for _ in range(rng.randrange(5)):
        place = rng.randrange(min(len(content), rng.choice([60, 1 << 30])) + 1)
        content[place : place + rng.choice([0, 1, 1, 30])] = rng.choice(
            [b"", rng.choice(PIECES) * rng.choice([1, 1, 4])]
        )
    return content


def test_damaged_samples(tmp_path):
    rng = random.Random(0)
    for sample in sorted(shared("samples").iterdir()):
        if sample.name in ("expected", "README.md", "cases.tsv", ".gitattributes"):
            continue
        copy = tmp_path / sample.name
        for _ in range(int(os.environ.get("KGC_FUZZ_ROUNDS", 8))):
            if sample.is_dir():
                copy.mkdir(exist_ok=True)
                for file in sample.iterdir():
                    shutil.copyfile(file, copy / file.name)
            original = rng.choice(sorted(sample.iterdir())) if sample.is_dir() else sample
            (copy / original.name if sample.is_dir() else copy).write_bytes(damaged(original.read_bytes(), rng))
            with suppress(InputError):
                source = read(copy, columns=rng.choice([None, None, None, "1,3,2", "source,=r,target"]))
                assert summary(source)["facts"] >= len(source.graph().facts)
                assert all(map(all, source.facts))
