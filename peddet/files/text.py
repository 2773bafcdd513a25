"""Users' text: reading and writing it, comparing names, and naming things in a message."""

import csv
import io
import unicodedata
from collections.abc import Collection, Iterable
from pathlib import Path

from peddet.errors import PeddetError

_NAMES_SHOWN = 5


def decode(path: Path, content: bytes, remedy: str = "save it as UTF-8") -> str:
    """A file's content as text, with or without a byte-order mark.

    JSON and XML define their own encodings, so their parsers are given the bytes instead.
    """
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise PeddetError(path, f"line {line} is not UTF-8 text", remedy) from None
    if "\0" in text[:1000]:
        raise PeddetError(path, "is not UTF-8 text", remedy)
    return text


def csv_line(cells: Iterable[object]) -> str:
    """One row of CSV, which ends in a line feed."""
    line = io.StringIO()
    csv.writer(line).writerow(cells)  # before Python 3.13, it quotes a carriage return only if its rows end in one
    return line.getvalue().removesuffix("\r\n") + "\n"


def folded(name: str) -> str:
    """The form in which names are compared: without letter case, stray spaces or differently composed accents."""
    return " ".join(unicodedata.normalize("NFC", name).casefold().split())


def listed(things: Collection[object]) -> str:
    """The first few of them for a one-line message, and how many more there are."""
    names = [" ".join(str(thing).split()) for thing in things]
    if len(names) <= _NAMES_SHOWN:
        return ", ".join(names)
    return f"{', '.join(names[:_NAMES_SHOWN])} and {len(names) - _NAMES_SHOWN:,} more"


def counted(count: int, noun: str, plural: str = "") -> str:
    """Such as "1 box" or "1,200 boxes"."""
    if count == 1:
        return f"1 {noun}"
    return f"{count:,} {plural or noun + 's'}"
