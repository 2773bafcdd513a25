"""JSON files of labels and results, and the values in their entries."""

import json
import math
import re
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from peddet.errors import PeddetError, read_at_most

MAX_FILE_BYTES = 2**30


def load(path: Path) -> Any:
    content = read_at_most(path, MAX_FILE_BYTES, "larger than the limit of 1 GiB", "split it into smaller files")
    if not content:
        raise PeddetError(path, "the file is empty", "export it again")
    try:
        return json.loads(content)
    except (ValueError, RecursionError) as error:
        raise PeddetError(path, f"not valid JSON ({error})", "export it again as COCO JSON in UTF-8") from None


@contextmanager
def entry(path: Path, where: str) -> Iterator[None]:
    remedy = "correct that entry or export the file again"
    try:
        yield
    except KeyError as error:
        raise PeddetError(path, f"{where}: {error} is missing", remedy) from None
    except (TypeError, ValueError, AttributeError, OverflowError) as error:
        raise PeddetError(path, f"{where}: {error}", remedy) from None


def identifier(value: Any) -> int | str:
    """Tools write the same id as 7, 7.0 or "7"."""
    name = text(value)
    return int(name.partition(".")[0]) if re.fullmatch(r"(0|[1-9][0-9]*)(\.0*)?", name) else name


def text(value: Any) -> str:
    return "" if value is None else unicodedata.normalize("NFC", str(value).strip())


def number(value: Any) -> float:
    parsed = math.nan if value is None else float(value)
    if not math.isfinite(parsed):
        raise ValueError(f"{value!r} is not a finite number")
    return parsed


def box(value: Any) -> list[float]:
    sides = [number(side) for side in value] if isinstance(value, list) else []
    if len(sides) != 4 or min(sides[2:]) < 0:
        raise ValueError(f"the bbox {value!r} is not [x, y, width, height]")
    return sides
