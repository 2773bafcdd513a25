"""Files that appear whole or not at all, and never in the place of an input."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from peddet.errors import UsageError, writing


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Open a draft that takes the place of `path` if the block ends without an error."""
    draft = _draft(path)
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("xb") as file:
                yield file
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


@contextmanager
def growing(path: Path, at_once: bool) -> Iterator[Callable[[str], None]]:
    """Yields a function that adds whole lines, which are kept however the block ends.

    They take the place of `path` at the end or, with `at_once`, with the first of them, so that others can follow.
    """
    passing = path.exists() and not path.is_file()  # a pipe or a device, which must stay what it is
    draft, size = path if passing else _draft(path), 0
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        file = draft.open("wb", buffering=0)

        def add(lines: str) -> None:
            nonlocal size
            rest = content = lines.encode()
            while rest:
                rest = rest[file.write(rest) :]
            if at_once and not size:
                draft.replace(path)
            size += len(content)

        try:
            yield add
        finally:
            with file:
                if not passing:
                    file.truncate(size)  # a full disk may have taken half a line
            if not (passing or size):
                draft.unlink(missing_ok=True)
            elif not at_once:
                draft.replace(path)


def write(path: Path, content: str | bytes) -> None:
    with replacing(path) as file:
        file.write(content.encode() if isinstance(content, str) else content)


def refuse_overwriting(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Compares the files themselves, so links and other spellings of a name are caught too."""
    existing = {_identity(path): path for path in outputs if path.exists()}
    for path in inputs if existing else ():
        if path.exists() and _identity(path) in existing:
            cause = "holds the input" if path.is_dir() else "is an input"
            raise UsageError(existing[_identity(path)], f"{cause}, which is never overwritten", "choose another output")


def _draft(path: Path) -> Path:
    return path.with_name(f".{path.name[:50]}.{os.urandom(4).hex()}.part")


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino
