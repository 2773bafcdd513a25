"""Remarks about a source's frames, each of which is made only once."""

from collections import Counter
from collections.abc import Callable

FILES_NAMED = 3  # with the same notice, before the rest go unsaid


class Notices:
    def __init__(self, say: Callable[[str, str], None]) -> None:
        self._say = say
        self._said: set[tuple[str, str]] = set()
        self._files: Counter[str] = Counter()

    def add(self, file: str, message: str) -> None:
        if (file, message) in self._said or self._files[message] == FILES_NAMED:
            return
        self._said.add((file, message))
        self._files[message] += 1
        if self._files[message] == FILES_NAMED:
            message += " (more such files will not be named)"
        self._say(file, message)
