"""Errors, and the one way to tell the user something.

`warn` is for input that may have been misunderstood, and reaches a program as a PeddetWarning. `say` and `complain`
go to the logger "peddet". A command prints all three on standard error.
"""

import logging
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from importlib.util import find_spec
from pathlib import Path
from typing import TypeVar

Item = TypeVar("Item")

FILES_NAMED = 3  # with the same warning, before the rest go unnamed

log = logging.getLogger("peddet")

# For each warning, the subjects that it has named. It is set only within `without_repeats`.
_named: ContextVar[dict[str, set[str]]] = ContextVar("named")
_collected: ContextVar[list[str] | None] = ContextVar("collected", default=None)


class PeddetError(Exception):
    """Bad or damaged input. The message is one line: the file, the cause and the remedy.

    Args:
        subject: the file or option at fault.
        cause: what is wrong with it.
        remedy: what to do about that.

    Example:
        >>> import peddet
        >>> try:
        ...     peddet.Detector().stream("absent.mp4")
        ... except peddet.PeddetError as error:
        ...     print(error)
        absent.mp4: no such file; check the path
    """

    def __init__(self, subject: object, cause: str, remedy: str) -> None:
        super().__init__(subject, cause, remedy)

    def __str__(self) -> str:
        subject, cause, remedy = self.args
        return f"{subject}: {cause}; {remedy}"


class UsageError(PeddetError):
    """A request that cannot be met whatever the files hold."""


class MissingError(PeddetError):
    """A file that is not there."""


class PeddetWarning(UserWarning):
    """Input that was read, but perhaps not as it was meant.

    Example:
        >>> import warnings, numpy as np, peddet
        >>> photograph = np.random.default_rng(0).integers(0, 256, (60, 80, 3), np.uint8)
        >>> with warnings.catch_warnings(record=True) as heard:
        ...     warnings.simplefilter("always")
        ...     found = peddet.Detector()(photograph)
        >>> heard[0].category is peddet.PeddetWarning
        True
    """


def say(message: str) -> None:
    """Report progress or a result."""
    log.info(message)


def complain(error: object) -> None:
    """Report an error, or the end that a job came to early."""
    log.error(error)


def warn(subject: object, message: str) -> None:
    """`subject` is the file or option that it is about. With None, it is about nothing that the user could change."""
    named = _named.get({}).setdefault(message, set())
    if subject is None or str(subject) in named or len(named) == FILES_NAMED:
        return
    named.add(str(subject))
    if len(named) == FILES_NAMED:
        message += " (more such files will not be named)"
    if (collected := _collected.get()) is None:
        warnings.warn(f"{subject}: {message}", PeddetWarning, stacklevel=2)
    elif f"{subject}: {message}" not in collected:
        collected.append(f"{subject}: {message}")


@contextmanager
def collecting_warnings(collected: list[str]) -> Iterator[None]:
    """Add each new warning to a list instead. Unlike `warnings.catch_warnings`, it holds for one thread only."""
    outside = _collected.set(collected)
    try:
        yield
    finally:
        _collected.reset(outside)


def without_repeats(items: Iterable[Item]) -> Iterator[Item]:
    """The same items. A warning that each frame draws is given once for a video, and for the first few stills."""
    named: dict[str, set[str]] = _named.get({})
    remaining = iter(items)
    while True:
        outside = _named.set(named)
        try:
            item = next(remaining)
        except StopIteration:
            return
        finally:
            _named.reset(outside)
        yield item


@contextmanager
def reading(path: object) -> Iterator[None]:
    """Report the operating system's refusal to read `path` as a PeddetError."""
    try:
        yield
    except FileNotFoundError:
        raise MissingError(path, "no such file", "check the path") from None
    except OSError as error:
        raise PeddetError(path, f"cannot be read ({error.strerror})", "name a readable file") from None


def read_at_most(path: Path, limit: int, cause: str, remedy: str) -> bytes:
    """A file's content. One of more than `limit` bytes is refused unread, with this cause and remedy."""
    with reading(path):
        if path.stat().st_size > limit:
            raise PeddetError(path, cause, remedy)
        return path.read_bytes()


@contextmanager
def writing(path: object) -> Iterator[None]:
    """Report the operating system's refusal to write `path` as a PeddetError."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        cause = f"cannot be written ({error.strerror})"
        raise PeddetError(path, cause, "choose a writable place with free space") from None


def require(extra: str, *modules: str, subject: object) -> None:
    """Refuse `subject`, a file or a command, with the line that installs `extra` if one of its modules is missing."""
    for module in modules:
        if find_spec(module) is None:
            remedy = f'in a clone of peddet, run: pip install ".[{extra}]"'
            raise UsageError(subject, f"needs {module}, from the extra {extra!r}", remedy)
