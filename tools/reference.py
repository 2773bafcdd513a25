"""Write docs/reference.md from the docstrings of the public names: python tools/reference.py"""

import inspect
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import peddet

PAGE = Path(__file__).parents[1] / "docs" / "reference.md"
INTRODUCTION = """# Reference

These are the public names of `peddet`, and `help()` adds an example of each. [Library](library.md) shows them at work.
`python tools/reference.py` writes this page from the docstrings."""


def page() -> str:
    parts = [INTRODUCTION]
    for name in peddet.__all__:
        value = getattr(peddet, name)
        parts += [f"## {name}", *_entry(name, value)]
        for member in _public_members(value):
            parts += [f"### {name}.{member}", *_entry(member, getattr(value, member))]
    return "\n\n".join(parts) + "\n"


def _public_members(value: Any) -> Iterator[str]:
    """Its own methods and properties. scikit-learn adds further ones to an estimator's class."""
    for name in vars(value) if inspect.isclass(value) else ():
        member = getattr(value, name)
        function = member.fget if isinstance(member, property) else member
        is_public = name == "__call__" or not name.startswith("_")
        if is_public and inspect.isroutine(function) and function.__module__.startswith("peddet") and function.__doc__:
            yield name


def _entry(name: str, value: Any) -> Iterator[str]:
    if callable(value) and (not inspect.isclass(value) or "__init__" in vars(value)):
        yield f"```text\n{_signature(name, value)}\n```"
    text = (inspect.getdoc(value) or "").partition("\nExample:")[0]
    for paragraph in text.strip().split("\n\n"):
        title, _, body = paragraph.partition(":\n    ")
        if not re.fullmatch(r"\w+", title):
            yield paragraph
        elif title == "Returns":
            yield _wrapped(f"Returns: {body}")
        else:
            items = (item.partition(": ") for item in re.split(r"\n {4}(?! )", body))
            yield "Arguments:" if title == "Args" else f"{title}:"
            yield "\n".join(_wrapped(f"- `{key}`: {meaning}", "  ") for key, _, meaning in items)


def _signature(name: str, value: Any) -> str:
    """Without annotations, which each version of Python and numpy spells differently."""
    parameters = inspect.signature(value).parameters.values()
    plain = [one.replace(annotation=one.empty) for one in parameters if one.name != "self"]
    return _wrapped(f"{name}{inspect.Signature(plain)}", "    ")


def _wrapped(text: str, indent: str = "") -> str:
    return textwrap.fill(" ".join(text.split()), 120, subsequent_indent=indent, break_on_hyphens=False)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
