"""A log of the vehicle's speed and yaw rate, and the tables that CAN tools save it in."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice, repeat
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from peddet.errors import PeddetError, read_at_most
from peddet.files import text

if TYPE_CHECKING:
    from peddet.files.delimited import Sheet

MAX_BYTES = 512 << 20
# Seconds between samples. The first is always bridged, and the second only in a log that is as slow throughout.
SHORT_GAP, LONG_GAP = 0.5, 1.5
LIMITS = {"speed": 150.0, "yaw_rate": 5.0}  # metres and radians a second. More is a code for "not available".
USUAL_MOST = {"speed": 90.0, "yaw_rate": 1.6}  # a log with a fifth of its values above these is in another unit

TWIST_CONTENTS = "the speed from linear.x in m/s, and the yaw rate from angular.z in rad/s"
SIDEWAYS = "moves sideways, as does a GPS velocity that is east and north"

_DEGREE = math.pi / 180
# For each quantity, the names of its column and the factor of each unit, without case, spaces or punctuation.
_NAMES = {"time": "time|timestamps?|t", "speed": "(?:vehicle)?speed", "yaw_rate": "(?:vehicle)?yawrate"}
_UNITS = {
    "time": {"": 1, "s": 1, "sec": 1, "seconds": 1, "ms": 1e-3, "us": 1e-6, "ns": 1e-9},
    "speed": {"": 1, "ms": 1, "mps": 1, "kmh": 1 / 3.6, "kph": 1 / 3.6, "kmph": 1 / 3.6, "mph": 0.44704},
    "yaw_rate": {"": 1, "rad": 1, "rads": 1, "radps": 1, **dict.fromkeys(("deg", "degs", "degps", "dps"), _DEGREE)},
}
_OTHER_UNIT = {"speed": "km/h, name the column speed_kmh", "yaw_rate": "degrees, name the column yaw_rate_deg"}
_MISSING = ("", "nan", "na", "n/a", "#n/a", "null", "none", "sna", "-", "inf", "-inf")
_TITLE_LINES = 100
_COLUMNS = "give it a header with time in seconds, speed in m/s or speed_kmh, and perhaps yaw_rate or yaw_rate_deg"


@dataclass(frozen=True, eq=False)
class Signal:
    times: np.ndarray  # seconds, rising
    values: np.ndarray

    @classmethod
    def of(cls, times: np.ndarray, values: np.ndarray, limit: float) -> "Signal":
        """From samples in any order, without those that are NaN or past the limit, or that repeat a time."""
        is_known = np.isfinite(times) & (abs(values) <= limit)
        times, first = np.unique(times[is_known], return_index=True)
        return cls(times, values[is_known][first])

    @cached_property
    def step(self) -> float:
        return float(np.median(np.diff(self.times))) if len(self.times) > 1 else 0.0

    def at(self, time: float) -> float | None:
        """None in a gap, and beyond the log's ends."""
        before, after = self.samples_around(time)
        longest = min(max(SHORT_GAP, 1.5 * self.step), LONG_GAP)
        place = int(np.searchsorted(self.times, time))
        if after - before <= longest:
            return float(np.interp(time, (before, after), self.values[place - 1 : place + 1]))
        if time - before <= longest / 2:
            return float(self.values[place - 1])
        return float(self.values[place]) if after - time <= longest / 2 else None

    def samples_around(self, time: float) -> tuple[float, float]:
        """Their times, which are infinite beyond the ends."""
        place = int(np.searchsorted(self.times, time))
        before = self.times[place - 1] if place else -math.inf
        return float(before), float(self.times[place]) if place < len(self.times) else math.inf


@dataclass(frozen=True)
class MotionLog:
    name: str
    contents: str  # which columns or fields are read, and in which units
    speed: Signal
    yaw_rate: Signal | None
    is_recorded: bool = False  # in the bag, on its recorder's clock
    has_unit: bool = True  # whether the speed's is stated
    flaw: str = ""  # why none of it can be used

    @property
    def span(self) -> tuple[float, float]:
        return self.speed.times[0], self.speed.times[-1]


def is_sideways(twist: Any) -> bool:
    """Whether a ROS Twist is no road vehicle's own."""
    return bool(abs(twist.linear.y) > 0.5 + 0.2 * abs(twist.linear.x))


def read_table(path: Path) -> MotionLog:
    sheet, columns = _read_sheet(path)
    numbers = sheet.parse(np.arange(len(columns)), "write plain numbers, with times in seconds", gaps=_MISSING)
    values = {name: factor * column for (name, (_, factor)), column in zip(columns.items(), numbers.T, strict=True)}
    times = values.pop("time")
    if "yaw_rate" in values and np.isnan(values["yaw_rate"]).all():
        del values["yaw_rate"]
    signals = {name: _signal(path, name, times, column, sheet.rows) for name, column in values.items()}
    return MotionLog(str(path), text.listed(sheet.names), signals["speed"], signals.get("yaw_rate"))


def _read_sheet(path: Path) -> tuple["Sheet", dict[str, tuple[int, float]]]:
    """Only the columns of motion, since a CAN tool may export hundreds. They are in the order of `_columns`."""
    from peddet.files import delimited  # detecting without a log must not wait for pandas

    content = read_at_most(path, MAX_BYTES, f"is past the limit of {MAX_BYTES >> 20} MiB", "keep only its motion")
    lines = delimited.lines_of(text.decode(path, content))
    header, delimiter, header_line = _header(path, lines)
    uncommented = ("\n" if line.startswith("#") else line for line in lines)
    rows = delimited.read_rows(path, uncommented, delimiter, header_line + 1)
    below = list(islice(rows, 1))
    if below and not re.search(r"\d", "".join(below[0][1])):  # a second line of units
        units = chain(below.pop()[1], repeat(""))
        names = [f"{name} {unit}" if _has_no_unit(name) else name for name, unit in zip(header, units, strict=False)]
    else:
        names = header
    columns = _columns(path, names)
    places = [place for place, _ in columns.values()]
    # A logger that starts again repeats its header.
    rows = ((number, cells) for number, cells in chain(below, rows) if cells[:2] != header[:2])
    cells = delimited.read_columns(path, rows, len(header), places).rename(columns=dict(enumerate(names)))
    return delimited.Sheet(path, cells, "header", semicolons=delimiter == ";"), columns


def _header(path: Path, lines: Iterator[str]) -> tuple[list[str], str, int]:
    """Its cells, its delimiter and its line. Titles above it are passed over."""
    from peddet.files.delimited import DELIMITERS, split_line

    for number, line in enumerate(islice(lines, _TITLE_LINES), 1):
        for delimiter in DELIMITERS:
            cells = split_line(line[: 1 << 16].lstrip("#%").strip(" \r\n").replace("\0", ""), delimiter)
            if {"time", "speed"} <= {found[0] for found in map(_quantity, cells) if found}:
                return cells, delimiter, number
    raise PeddetError(path, "has no columns of time and speed", _COLUMNS)


def _quantity(heading: str) -> tuple[str, float] | None:
    """What a heading such as "Speed (km/h)" stands for, and the factor to seconds, metres and radians."""
    spelled = re.sub(r"[\W_]", "", heading.casefold().replace("°", "deg").replace("μ", "u"))
    for quantity, names in _NAMES.items():
        for unit, factor in _UNITS[quantity].items():
            if re.fullmatch(f"(?:{names}){unit}", spelled):
                return quantity, factor
    return None


def _has_no_unit(heading: str) -> bool:
    return bool(re.fullmatch("|".join(_NAMES.values()), re.sub(r"[\W_]", "", heading.casefold())))


def _columns(path: Path, header: list[str]) -> dict[str, tuple[int, float]]:
    """Each quantity's place and factor."""
    columns: dict[str, tuple[int, float]] = {}
    for place, heading in enumerate(header):
        if found := _quantity(heading):
            quantity, factor = found
            if quantity in columns and quantity != "time" and factor == columns[quantity][1]:
                raise PeddetError(path, f"has two columns of {quantity}", "keep one")
            columns.setdefault(quantity, (place, factor))
    if not {"time", "speed"} <= columns.keys():
        raise PeddetError(path, f"has units that are not known: {text.listed(header)}", _COLUMNS)
    unread = [heading for heading in header if re.search(r"yaw.?rate", heading, re.IGNORECASE)]
    if unread and "yaw_rate" not in columns:
        raise PeddetError(path, f"has a yaw rate in no known unit, {text.listed(unread)}", _COLUMNS)
    return columns


def _signal(path: Path, name: str, times: np.ndarray, values: np.ndarray, lines: np.ndarray) -> Signal:
    is_known = np.isfinite(times) & np.isfinite(values)
    steps = np.diff(times[is_known])
    if (steps < -LONG_GAP).any() and (steps > 0).any():
        line = lines[is_known][1 + int(np.argmax(steps < -LONG_GAP))]
        raise PeddetError(path, f"its time jumps back at line {line}", "keep one drive, in the order of time")
    if is_known.any() and np.mean(abs(values[is_known]) > USUAL_MOST[name]) > 0.2:
        raise PeddetError(path, f"has a {name} beyond any vehicle's", f"if it is in {_OTHER_UNIT[name]}")
    signal = Signal.of(times, values, LIMITS[name])
    if len(signal.times) < 2:
        raise PeddetError(path, f"has fewer than two times with a {name}", "log it several times a second")
    if signal.step > LONG_GAP:
        cause = f"has its {name} only every {signal.step:g} s"
        raise PeddetError(path, cause, "log it each second or more often; name a column of milliseconds time_ms")
    return signal
