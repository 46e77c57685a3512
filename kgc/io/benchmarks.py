"""Graphs by name: under $KGC_DATA, or else downloaded once."""

import os
from pathlib import Path
from typing import NamedTuple

from kgc.errors import InputError


class Download(NamedTuple):
    url: str
    checksum: str | None


_CONVE = "https://github.com/TimDettmers/ConvE/raw/f3c0eb286025"
DOWNLOADS = {
    "fb15k-237": Download(
        "https://download.microsoft.com/download/8/7/0/8700516A-AB3D-4850-B4BB-805C515AECE1/FB15K-237.2.zip", None
    ),
    "wn18rr": Download(
        f"{_CONVE}/WN18RR.tar.gz", "sha256:1eb9152f804c140d163462c0d49f65e5a0b30ab5fbb375c5e3353c11a6249060"
    ),
    "umls": Download(f"{_CONVE}/umls.tar.gz", None),
    "kinship": Download(f"{_CONVE}/kinship.tar.gz", None),
}


def locate(graph: str | os.PathLike) -> Path:
    """The file or folder that a path or a benchmark's name stands for."""
    if Path(graph).exists():
        return Path(graph)
    name = str(graph).lower()
    if (data := os.environ.get("KGC_DATA")) and Path(data, name).is_dir():
        return Path(data, name)
    if name not in DOWNLOADS:
        raise InputError(f"{graph} is no file, no folder, and none of the benchmarks ({', '.join(DOWNLOADS)})")
    return _download(name)


def _download(name: str) -> Path:
    import pooch

    url, checksum = DOWNLOADS[name]
    unpack = pooch.Unzip() if url.endswith(".zip") else pooch.Untar()
    try:
        files = pooch.retrieve(url, checksum, path=pooch.os_cache("kgc"), processor=unpack, progressbar=True)
    except (OSError, ValueError) as error:
        raise InputError(
            f"{name} could not be downloaded from {url} ({type(error).__name__}); "
            f"put its train, valid and test files in a folder named {name}, and set KGC_DATA to the folder above it"
        ) from error
    return next(path.parent for path in map(Path, files) if path.name == "train.txt")
