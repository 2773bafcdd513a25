"""Files that appear whole or not at all, from one process at a time, and never in the place of an input."""

import errno
import hashlib
import itertools
import os
import shutil
import stat
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from filelock import FileLock, Timeout

from peddet.errors import PeddetError, UsageError, writing

_ANYONE_MAY_WRITE = stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH
_CANNOT_RENAME_OVER = (errno.EBUSY, errno.EXDEV, errno.EPERM, errno.EACCES)


@dataclass(frozen=True)
class Draft:
    """A hidden file beside an output. A pipe or a device has none, and `file` is then the output itself."""

    path: Path  # as the user named it
    file: BinaryIO
    is_hidden: bool

    def close(self, sync: bool = True) -> None:
        """All that can fail for want of space fails here, before anything is replaced."""
        with writing(self.path):
            if self.is_hidden and sync:  # or a power cut could leave an empty file under the final name
                self.file.flush()
                os.fsync(self.file.fileno())
            self.file.close()

    @property
    def is_pending(self) -> bool:
        """Whether what is written still goes to the hidden file."""
        return self.is_hidden and Path(self.file.name).exists()

    def publish(self, path: Path | None = None) -> None:
        """Put the draft in the place of its output, or else at `path`."""
        if not self.is_hidden:
            return
        target = _link_target(path or self.path)
        with writing(self.path):
            with suppress(OSError):  # there may be no earlier file, or no modes on this disk
                shutil.copymode(target, self.file.name)
            try:
                Path(self.file.name).replace(target)
            except OSError as error:
                if error.errno not in _CANNOT_RENAME_OVER:
                    raise
                self._copy_into(target)

    def _copy_into(self, target: Path) -> None:
        """For a file that is mounted singly, as by Docker. If it is held open, as on Windows, even this fails."""
        try:
            shutil.copyfile(self.file.name, target)
        except OSError as error:
            kept = unused_name(target.with_name(f"unsaved-{target.name}"))
            Path(self.file.name).replace(kept)
            raise PeddetError(self.path, f"cannot be replaced ({error.strerror})", f"the result is in {kept}") from None


@contextmanager
def drafting(path: Path, buffering: int = -1) -> Iterator[Draft]:
    """A draft that is thrown away at the end, unless it was published."""
    with ExitStack() as stack:
        with writing(path):
            if path.exists() and not path.is_file():
                file = path.open("wb", buffering)
                stack.callback(_close_quietly, file)
                draft = Draft(path, file, is_hidden=False)
            else:
                target = _link_target(path)
                _refuse_read_only(path)
                target.parent.mkdir(parents=True, exist_ok=True)
                hidden = _draft_path(target)
                stack.enter_context(locked(hidden.with_suffix(".lock"), path))
                hidden.unlink(missing_ok=True)
                file = hidden.open("xb", buffering)
                stack.callback(_remove_quietly, hidden)
                stack.callback(_close_quietly, file)
                draft = Draft(path, file, is_hidden=True)
        yield draft


@contextmanager
def replacing(path: Path, sync: bool = True) -> Iterator[BinaryIO]:
    """Open a draft that takes the place of `path` if the block ends without an error."""
    with drafting(path) as draft, writing(path):
        yield draft.file
        draft.close(sync)
        draft.publish()


def write(path: Path, content: str | bytes, sync: bool = True) -> None:
    """Without `sync` it does not wait for the disk, which suits files that are many and can be made again."""
    with replacing(path, sync) as file:
        file.write(content.encode() if isinstance(content, str) else content)


def unused_name(path: Path) -> Path:
    """`path` if nothing has that name, or else the first such of cam-2.peddet.mp4, cam-3.peddet.mp4 and so on."""
    ending = "".join(path.suffixes[-2:]) if path.stem.endswith(".peddet") else path.suffix
    numbered = (path.with_name(f"{path.name.removesuffix(ending)}-{number}{ending}") for number in itertools.count(2))
    return next(name for name in itertools.chain([path], numbered) if not os.path.lexists(name))


def check_outputs(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Call it before the work starts, with the files that it will write and those that it reads."""
    outputs = list(outputs)
    refuse_overwriting(outputs, inputs)
    for path in outputs:
        check_writable(path)


def check_writable(path: Path, is_folder: bool = False) -> None:
    """Only trying tells, since a share or a read-only disk may refuse what its modes allow. Nothing is left behind."""
    with writing(path):
        if is_folder:
            folder = path.absolute()
        elif path.is_dir():
            raise PeddetError(path, "cannot be written (it is a folder)", "name a file")
        elif path.exists() and not path.is_file():  # opening a pipe would wait for its reader
            return
        else:
            _refuse_read_only(path)
            folder = _link_target(path).parent
        nearest = next((place for place in (folder, *folder.parents) if place.exists()), folder)
        tempfile.TemporaryFile(dir=nearest).close()


def refuse_overwriting(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Compares the files themselves, so links and other spellings of a name are caught too."""
    existing = {}
    for path in outputs:
        with writing(path):
            if path.exists():
                existing[_identity(path)] = path
    if not existing:
        return
    for path in inputs:
        if os.path.exists(path) and _identity(path) in existing:  # noqa: PTH110 - it never raises
            cause = "holds the input" if path.is_dir() else "is an input"
            raise UsageError(existing[_identity(path)], f"{cause}, which is never overwritten", "choose another output")


def _refuse_read_only(path: Path) -> None:
    # Renaming would replace it all the same, and root may write to anything.
    if path.exists() and not (path.stat().st_mode & _ANYONE_MAY_WRITE and os.access(path, os.W_OK)):
        raise PeddetError(path, "is read-only", "make it writable, or choose another output")


def _link_target(path: Path) -> Path:
    return Path(os.path.realpath(path))


def _draft_path(path: Path) -> Path:
    """Always the same for one output, so that the next run clears away what a killed one left."""
    digest = hashlib.sha256(os.fsencode(path.name)).hexdigest()[:8]
    return path.with_name(f".{path.name[:50]}.{digest}.part")


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino


@contextmanager
def locked(path: Path, subject: object) -> Iterator[None]:
    """Keep other processes out by a lock on the file `path`. If a living one holds it, the error names `subject`."""
    lock = FileLock(path, blocking=False, thread_local=False)
    try:
        lock.acquire()
    except Timeout:
        remedy = "wait for that to end, or choose another output"
        raise PeddetError(subject, "is being written by another run", remedy) from None
    except OSError as error:
        if error.errno not in (errno.ENOLCK, errno.ENOTSUP):  # a share without locks is still worth writing to
            raise
    try:
        yield
    finally:
        _remove_quietly(path)  # filelock would leave one beside every output; it notices a file that was removed
        lock.release()


def _remove_quietly(path: Path) -> None:
    with suppress(OSError):
        path.unlink()


def _close_quietly(file: BinaryIO) -> None:
    with suppress(OSError):  # what is still in its buffer is not wanted, and a pipe's reader may have left
        file.close()
