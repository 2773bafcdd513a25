"""The errors and warnings that a user can act on."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

Notify = Callable[[str], None]  # is told a notice, and knows which file it is about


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


def warn(subject: object, message: str) -> None:
    warnings.warn(f"{subject}: {message}", PeddetWarning, stacklevel=2)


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
