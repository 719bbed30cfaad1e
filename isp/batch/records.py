"""Records by which isp recognises its own outputs, kept in a hidden folder beside them.

Each output has a file of its own there, so that workers on many machines need no lock. A record
holds digests only, and no name or path.
"""

import json
import shutil
from collections.abc import Iterable
from contextlib import suppress
from os import fsencode
from pathlib import Path
from typing import NamedTuple

from xxhash import xxh3_64_hexdigest, xxh3_128, xxh3_128_hexdigest

from isp.atomic import intercepting, real, write_whole

FOLDER = ".isp"
CHUNK_BYTES = 1 << 18


class Record(NamedTuple):
    """What one version of an output held, and what it was made from."""

    content: str
    """The digest of the output."""
    kind: str
    """What the output is, in words: `developed picture`, `stage dump`."""
    sources: list[str]
    """The sorted digests of the photographs that it is the result of."""
    settings: str
    """The digest of all else that it depends on."""


def file_digest(path: Path) -> str:
    """The XXH3 digest of a file's content, as 32 hexadecimal digits."""
    digest = xxh3_128()
    with path.open("rb", buffering=0) as file:
        while chunk := file.read(CHUNK_BYTES):
            digest.update(chunk)
    return digest.hexdigest()


def file_digests(paths: Iterable[Path]) -> list[str]:
    """The digests of those paths that are readable files, in order."""
    digests = []
    for path in paths:
        with suppress(OSError):
            if path.is_file():
                digests.append(file_digest(path))
    return digests


def settings_digest(*options: object, files: Iterable[Path] = ()) -> str:
    """A digest of options, by their `repr`, and of the content of files such as weights."""
    return xxh3_128_hexdigest(ascii((options, file_digests(files))).encode())


def load(output: Path) -> list[Record]:
    """The records under an output's name. There are none if isp never wrote it."""
    try:
        return [Record(**fields) for fields in json.loads(_location(output).read_bytes())]
    except OSError, ValueError, TypeError:
        return []


def matching(output: Path) -> Record | None:
    """The record of a file's present content. None if isp did not write it, or it has changed."""
    records = load(output)
    content = file_digests([output]) if records else []
    return next((record for record in records if record.content in content), None)


def store(output: Path, records: Iterable[Record]) -> None:
    """Replaces the records under an output's name."""
    path = _location(output)
    with suppress(OSError):
        path.parent.mkdir()
        # Whoever may write results into a shared folder may record them too.
        shutil.copymode(path.parent.parent, path.parent)
    with intercepting():
        write_whole(path, json.dumps([record._asdict() for record in records]))


def remove(output: Path) -> None:
    """Deletes an output and its records."""
    location = _location(output)
    output.unlink(missing_ok=True)
    location.unlink(missing_ok=True)


def _location(output: Path) -> Path:
    target = real(output)
    return target.parent / FOLDER / xxh3_64_hexdigest(fsencode(target.name))
