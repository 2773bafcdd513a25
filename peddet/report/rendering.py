"""Filling a page's template, into one file that needs no network."""

import base64
import io
import shlex
from pathlib import Path
from typing import Any, BinaryIO

import jinja2
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.text import Text

from peddet.files import atomic
from peddet.files.text import counted
from peddet.search.run_folder import RunFolder

PANEL = (4.6, 3.9)  # inches. A wider plot's text is too small on a phone, so pages set single panels side by side


def panel(across: int = 1, taller: float = 0) -> Figure:
    return Figure((PANEL[0] * across, PANEL[1] + taller), layout="constrained")


def in_percent(*axes: Axis, whole: float = 1) -> None:
    """Label ticks as percentages of `whole`."""
    for axis in axes:
        axis.set_major_formatter(lambda value, _: f"{100 * value / whole:.4g}%")


def save(figure: Figure, file: BinaryIO, form: str, dpi: int) -> None:
    """Users' names may hold a $, so only the numbers of the ticks are typeset as formulas."""
    for text in figure.findobj(Text):
        if text.get_wrap():  # wrapping measures formulas even where they are switched off
            text.set_text(text.get_text().replace("$", r"\$"))
        elif "$" in text.get_text() and not text.get_text().startswith(r"$\mathdefault{"):
            text.set_parse_math(False)
    figure.savefig(file, format=form, dpi=dpi)


def render(folder: RunFolder, template: str, /, **content: Any) -> None:
    """Write a run's report."""
    write(folder.report, template, name=folder.path.resolve().name, run=argument(folder.path), **content)


def write(path: Path, template: str, /, **content: Any) -> None:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("peddet.report", ""), autoescape=True, undefined=jinja2.StrictUndefined
    )
    templates.filters |= {"png": _png, "base64": _base64, "argument": argument, "counted": counted}
    templates.filters |= {"confidence": _confidence, "percent": percent, "share": share}
    atomic.write(path, templates.get_template(template).render(content).encode(errors="replace"))


def argument(path: Path) -> str:
    """The path as a shell command must spell it."""
    if str(path).startswith("-"):
        return shlex.quote(f"./{path}")
    return shlex.quote(str(path))


def percent(value: float) -> str:
    """The one format of every rate, for a value from 0 to 100."""
    return "<0.1%" if 1e-6 < value < 0.05 else f"{value:.1f}%"


def share(value: float) -> str:
    """The same for a value from 0 to 1."""
    return percent(100 * value)


def _confidence(value: float) -> str:
    """Three decimals, or more where those would read as 0 or 1."""
    for decimals in range(3, 13):
        if 0 < round(value, decimals) < 1:
            return f"{value:.{decimals}f}"
    return f"{value:.3f}"


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()


def _png(figure: Figure) -> str:
    picture = io.BytesIO()
    save(figure, picture, "png", dpi=140)
    return f"data:image/png;base64,{_base64(picture.getvalue())}"
