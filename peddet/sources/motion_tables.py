"""Motion logs as CAN tools, phones and OBD apps save them. They are read in batches, since they may be very long."""

import math
import re
from array import array
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from peddet.errors import PeddetError, reading
from peddet.files import delimited
from peddet.files.delimited import Row, Sheet
from peddet.files.text import listed
from peddet.sources.motion import LONG_GAP, MAX_SPEED, MAX_YAW_RATE, MotionLog, Signal

MAX_BYTES = 512 << 20
FINEST_STEP = 0.04  # seconds. Samples that come more often are thinned out.
TIME, SPEED, YAW_RATE = "time", "speed", "yaw rate"

# Headings are matched without case, spaces or punctuation. Each unit has its factor and its spellings.
_QUALIFIERS = "(?:vehicle|veh|ego|ground|obd2?|can|gps|gnss|location|device|logging|local|utc|unix|epoch|since1970|txt)"
_NAMES = {
    TIME: "(?:date|elapsed)?time(?:stamps?|elapsed)?|date|t|utc|elapsed|(?:elapsed)?seconds(?:elapsed)?",
    SPEED: "speed(?:overground|sensor)?|velocity",
    YAW_RATE: "yaw(?:rate|velocity)",
}
_UNITS = {
    TIME: {
        "s": (1, "s|secs?|seconds|hhmmss"),
        "ms": (1e-3, "ms|milli(?:s|seconds)"),
        "µs": (1e-6, "us"),
        "ns": (1e-9, "ns"),
    },
    SPEED: {
        "m/s": (1, "mp?s1?|met(?:er|re)s?(?:per)?sec(?:ond)?|msec"),
        "km/h": (1 / 3.6, "km?(?:p|per)?h(?:r|our)?"),
        "mph": (0.44704, "mph|mi(?:les)?(?:per)?h(?:r|our)?"),
        "knots": (1852 / 3600, "kn|kts?|knots?"),
    },
    YAW_RATE: {"rad/s": (1, "rad(?:p?s|sec)?"), "deg/s": (math.pi / 180, "deg(?:rees)?(?:p?s|sec)?|dps")},
}
_MISSING = ("", "nan", "na", "n/a", "#n/a", "null", "none", "sna", "-", "inf", "-inf", "infinity", "\N{INFINITY}")
_UNKNOWN_SPEED = -1  # as phones write it
_TIME_OF_DAY = re.compile(r"(?<![\d:])(\d\d?):(\d\d):(\d\d)(?:[.,:](\d+))?\s*([ap]\.?m)?", re.IGNORECASE)
_WITH_ZONE = re.compile(r"\d{4}-\d\d-\d\d[T ][\d:.]+ ?(?:Z|[+-]\d\d:?\d\d)")
_DAY = 24 * 3600
_TITLE_LINES, _LONGEST_LINE, _BATCH_ROWS = 100, 1 << 20, 20_000
_COLUMNS = "give it a header with time in seconds, speed in m/s or speed_kmh, and perhaps yaw_rate or yaw_rate_deg"


class _Column(NamedTuple):
    place: int
    heading: str
    quantity: str
    unit: str  # empty where the heading names none

    @property
    def factor(self) -> float:
        """To seconds, metres and radians."""
        return _UNITS[self.quantity][self.unit][0] if self.unit else 1

    def __str__(self) -> str:
        unit = f"in {self.unit}" if self.unit else f"taken as {next(iter(_UNITS[self.quantity]))}"
        return f"the {self.quantity} from {self.heading!r} {unit}"


def read_table(path: Path) -> MotionLog:
    with reading(path), path.open(encoding="utf-8-sig", newline="") as file:
        if path.stat().st_size > MAX_BYTES:
            raise PeddetError(path, f"is past the limit of {MAX_BYTES >> 20} MiB", "keep only its motion")
        try:
            return _read(path, iter(partial(file.readline, _LONGEST_LINE), ""))
        except UnicodeDecodeError:
            raise PeddetError(path, "is not UTF-8 text", "save it as UTF-8") from None


def _read(path: Path, lines: Iterator[str]) -> MotionLog:
    header, delimiter, header_line = _header(path, lines)
    below = list(islice(lines, 2))
    headings, unit_lines = _with_units(header, below, delimiter)
    uncommented = ("\n" if line.startswith("#") else line for line in chain(below[unit_lines:], lines))
    rows = delimited.read_rows(path, uncommented, delimiter, header_line + unit_lines + 1)
    rows = (row for row in rows if row[1][:2] != header[:2])  # a logger that starts again repeats its header
    if _is_long_form(header):
        headings, rows = _speed_rows(header, rows)
    sample = list(islice(rows, 1000))
    time, *measured = _columns(path, headings, sample)
    rows = chain(sample, rows)

    clock, samples = _Clock(time), {column.quantity: _Samples(path, column) for column in measured}
    places = [column.place for column in (time, *measured)]
    while len(cells := delimited.read_columns(path, islice(rows, _BATCH_ROWS), len(headings), places)):
        sheet = Sheet(path, cells.rename(columns=dict(enumerate(headings))), "header", semicolons=delimiter == ";")
        times, values = clock.split(sheet)
        for column, numbers in zip(measured, values.T, strict=True):
            samples[column.quantity].add(times, numbers, sheet.rows)

    speed = samples[SPEED].signal(MAX_SPEED)
    yaw_rate = samples[YAW_RATE].signal(MAX_YAW_RATE) if samples.get(YAW_RATE) else None
    if clock.span[0] >= clock.span[1]:
        raise PeddetError(path, "has fewer than two times", "log the speed several times a second")
    contents = ", ".join([str(clock), *map(str, measured)])
    flaw = "" if len(speed.times) else "has no speed that a vehicle can have"
    return MotionLog(str(path), contents, speed, yaw_rate, clock.span, has_unit=bool(measured[0].unit), flaw=flaw)


def _header(path: Path, lines: Iterator[str]) -> tuple[list[str], str, int]:
    """Its cells, its delimiter and its line. Titles above it are passed over."""
    for number, line in enumerate(islice(lines, _TITLE_LINES), 1):
        if "\0" in line:
            raise PeddetError(path, "is not UTF-8 text", "save it as UTF-8")
        for delimiter in delimited.DELIMITERS:
            cells = delimited.split_line(line[: 1 << 16].lstrip("#%").strip(" \r\n"), delimiter)
            if {TIME, SPEED} <= {column.quantity for column in _known(cells)} or _is_long_form(cells):
                return cells, delimiter, number
    raise PeddetError(path, "has no columns of time and speed", _COLUMNS)


def _with_units(header: list[str], below: list[str], delimiter: str) -> tuple[list[str], int]:
    """The headings with the units from a line below them, and how many lines stand between the header and the data."""
    headings, count = list(header), 0
    for line in below:
        cells = [cell.strip() for cell in delimited.split_line(line[: 1 << 16].lstrip("#% "), delimiter)]
        if any(delimited.is_number(cell) or _TIME_OF_DAY.search(cell) for cell in cells):
            break
        named = [f"{heading} {unit}" for heading, unit in zip(header, cells, strict=False)]
        if any(column.unit for column in _known(named)) and headings == header:  # and so is no other comment
            for column in _known(header[: len(cells)]):
                if not column.unit and (column.quantity != TIME or _known([named[column.place]])):
                    headings[column.place] = named[column.place].strip()
        count += 1
    return headings, count


def _is_long_form(header: list[str]) -> bool:
    """Whether each row holds one reading of any signal, as some OBD apps write them."""
    return [_spelled(heading) for heading in header[1:4]] == ["pid", "value", "units"]


def _speed_rows(header: list[str], rows: Iterator[Row]) -> tuple[list[str], Iterator[Row]]:
    """The first signal of speed in such a log, as a table of its own."""
    for number, cells in rows:
        heading = " ".join(cells[1:4:2])
        if any(column.quantity == SPEED for column in _known([heading])):
            same = (row for row in chain([(number, cells)], rows) if row[1][1:4:2] == cells[1:4:2])
            return [header[0], heading], ((line, reading[0:3:2]) for line, reading in same)
    return header, rows


def _spelled(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading.casefold().replace("°", "deg").replace("μ", "u"))


def _known(headings: list[str]) -> list[_Column]:
    """Those that stand for a quantity, such as "Speed (OBD)(km/h)"."""
    columns = []
    for place, heading in enumerate(headings):
        for quantity, names in _NAMES.items():
            named = re.fullmatch(f"{_QUALIFIERS}*(?:{names}).*", spelled := _spelled(heading[:100]))
            for unit, (_, spellings) in {"": (1, ""), **_UNITS[quantity]}.items() if named else ():
                if re.fullmatch(f"{_QUALIFIERS}*(?:{names}){_QUALIFIERS}*(?:{spellings}){_QUALIFIERS}*", spelled):
                    columns.append(_Column(place, heading.strip(), quantity, unit))
                    break
    return columns


def _columns(path: Path, headings: list[str], sample: list[Row]) -> list[_Column]:
    """Those of time, speed and any yaw rate. Of several, the vehicle's own comes before that of a GPS, which lags."""

    def is_empty(column: _Column) -> bool:
        return not any(re.search(r"\d", "".join(cells[column.place : column.place + 1])) for _, cells in sample)

    def rank(column: _Column) -> tuple[bool, ...]:
        spelled = _spelled(column.heading)
        return is_empty(column), spelled == "date", "elapsed" not in spelled, "gps" in spelled

    known = _known(headings)
    chosen: dict[str, _Column] = {}
    for column in sorted(known, key=rank):
        first = chosen.setdefault(column.quantity, column)
        if column.quantity != TIME and first is not column and _spelled(first.heading) == _spelled(column.heading):
            raise PeddetError(path, f"has two columns of {column.quantity}", "keep one")
    if not {TIME, SPEED} <= chosen.keys():
        raise PeddetError(path, f"has no time and speed in known units, only {listed(headings)}", _COLUMNS)
    unread = [heading for heading in headings if "yawrate" in _spelled(heading)]
    if unread and YAW_RATE not in chosen:
        raise PeddetError(path, f"has a yaw rate in no known unit, {listed(unread)}", _COLUMNS)
    return [chosen[quantity] for quantity in _NAMES if quantity in chosen]


def _numbers(sheet: Sheet, first: int) -> np.ndarray:
    """Those of the columns from `first` on, with NaN in the gaps."""
    with suppress(ValueError):  # most logs are plain, and this is ten times as quick
        cells = sheet.cells.to_numpy(object)[:, first:]
        return np.where(cells == "", "nan", cells).astype(np.float64)
    return sheet.parse(np.arange(first, len(sheet.names)), "write plain numbers", gaps=_MISSING)


class _Clock:
    """A column of times, which holds numbers or dates.

    Of a date only the time of day is read, so the order of day and month and the language do not matter. Dates count
    from 1970 if they are in ISO 8601 with a zone, and from the first row otherwise.
    """

    def __init__(self, column: _Column) -> None:
        self.span = (math.inf, -math.inf)
        self._column = column
        self._latest: tuple[float, float] | None = None  # a date's seconds, and its time of day

    def __str__(self) -> str:
        if self._latest is None:
            return str(self._column)
        start = "" if self.span[0] > _DAY else ", whose first is taken to be that of the first frame"
        return f"the time from the dates of {self._column.heading!r}{start}"

    def split(self, sheet: Sheet) -> tuple[np.ndarray, np.ndarray]:
        """A batch's seconds, and the numbers of its other columns."""
        cells = sheet.cells.iloc[:, 0].tolist()
        first = next((cell for cell in cells if cell.lower() not in _MISSING), "")
        if self._latest or _TIME_OF_DAY.search(first):
            times, values = np.array([self._date(sheet, *row) for row in enumerate(cells)]), _numbers(sheet, 1)
        else:
            numbers = _numbers(sheet, 0)
            times, values = self._seconds(numbers[:, 0]), numbers[:, 1:]
        known = times[np.isfinite(times)]
        self.span = (known.min(initial=self.span[0]), known.max(initial=self.span[1]))
        return times, values

    def _seconds(self, numbers: np.ndarray) -> np.ndarray:
        largest = numbers[np.isfinite(numbers)].max(initial=0)
        if not self._column.unit and largest > 1e11:  # a time since 1970 shows its unit by its size
            self._column = self._column._replace(unit="ns" if largest > 1e17 else "µs" if largest > 1e14 else "ms")
        return numbers * self._column.factor

    def _date(self, sheet: Sheet, row: int, cell: str) -> float:
        if cell.lower() in _MISSING:
            return math.nan
        found = _TIME_OF_DAY.search(cell)
        if not found:
            raise sheet.fault(row, 0, f"holds {cell[:40]!r}, which has no time of day", "write it as the rows above")
        hours, minutes, seconds, fraction, half = found.groups("")
        hour = int(hours) % 12 + 12 * (half[0] in "pP") if half else int(hours)
        of_day = 3600 * hour + 60 * int(minutes) + float(f"{seconds}.{fraction}")
        time = 0.0
        if self._latest:
            time = self._latest[0] + math.remainder(of_day - self._latest[1], _DAY)
        elif _WITH_ZONE.fullmatch(cell):
            with suppress(ValueError):
                time = pd.Timestamp(cell).timestamp()
        self._latest = (time, of_day)
        return time


class _Samples:
    """One column's values with their times, in twelve bytes each."""

    def __init__(self, path: Path, column: _Column) -> None:
        self._path = path
        self._column = column
        self._times, self._values = array("d"), array("f")
        self._has_risen = False
        self._jumps_back_at: int | None = None

    def __len__(self) -> int:
        return len(self._times)

    def add(self, times: np.ndarray, values: np.ndarray, lines: np.ndarray) -> None:
        is_known = (abs(times) < 1e12) & (abs(values) < 1e12)
        if self._column.quantity == SPEED:
            is_known &= values != _UNKNOWN_SPEED
        times, values, lines = times[is_known], values[is_known], lines[is_known]
        previous = np.concatenate([self._times[-1:] or [math.nan], times])[:-1]
        if self._jumps_back_at is None:
            self._jumps_back_at = next(iter(lines[times < previous - LONG_GAP]), None)
        is_kept = times // FINEST_STEP != previous // FINEST_STEP
        self._has_risen |= bool((times > previous)[is_kept].any())
        self._times.frombytes(times[is_kept].tobytes())
        self._values.frombytes((self._column.factor * values[is_kept]).astype(np.float32).tobytes())

    def signal(self, limit: float) -> Signal:
        if self._has_risen and self._jumps_back_at:  # a log may also run from its newest row to its oldest
            cause = f"its time jumps back at line {self._jumps_back_at}"
            raise PeddetError(self._path, cause, "keep one drive, in the order of time")
        signal = Signal.of(np.frombuffer(self._times), np.frombuffer(self._values, np.float32), limit)
        if signal.step > LONG_GAP:
            cause = f"has its {self._column.quantity} only every {signal.step:g} s"
            raise PeddetError(self._path, cause, "log it each second or more often; name milliseconds time_ms")
        return signal
