"""What a search can minimise (section 3.2 of Suttorp and Igel), and the rules that choose from its front."""

from collections.abc import Iterable

# An objective's column in a table of evaluations. Those with a split are measured on held-out rows.
COLUMNS = {
    "fpr": "{split}_fpr",
    "fnr": "{split}_fnr",
    "sv": "n_sv",
    "error": "{split}_error",
    "train-error": "train_error",
    "cv-error": "cv_error",
    "cv-train-error": "cv_train_error",
    "features": "n_features",
    "cost": "cost",
    "f1": "f1",
    "f2": "f2",
}
DEFAULT = ("fpr", "fnr", "sv")
HELD_OUT = frozenset({"fpr", "fnr", "error"})
CROSS_VALIDATED = frozenset({"cv-error", "cv-train-error"})
RADIUS_MARGIN = frozenset({"f1", "f2"})
COUNTING_FEATURES = frozenset({"features", "cost"})
RULES = ("best", "t-rm", "t-dm", "knee")

_SHORTHANDS = {"radius-margin": ("f1", "f2"), "holdout-error": ("error",)}


def parse(names: str | Iterable[str]) -> tuple[str, ...]:
    given = [name.strip().lower().replace("_", "-") for name in (names.split(",") if isinstance(names, str) else names)]
    chosen = tuple(dict.fromkeys(part for name in given for part in _SHORTHANDS.get(name, (name,))))
    if not chosen or not set(chosen) <= set(COLUMNS):
        raise ValueError(f"objectives must be some of {', '.join([*COLUMNS, 'radius-margin'])}, got {names!r}")
    return chosen


def f1_advice(names: Iterable[str]) -> str | None:
    """For objectives that look as if the F1 score was meant."""
    if set(names) & RADIUS_MARGIN == {"f1"}:
        return "the objective f1 is the radius-margin term R^2 sum(alpha), not the F1 score, and belongs with f2"
    return None


def columns(names: Iterable[str], split: str) -> list[str]:
    return [column(name, split) for name in names]


def column(name: str, split: str) -> str:
    """A name that is not built in is a scorer's, whose column holds minus its score."""
    return COLUMNS[name].format(split=split) if name in COLUMNS else f"{split}_neg_{name}"


def needs_held_out_rows(names: Iterable[str]) -> bool:
    return any(name in HELD_OUT or name not in COLUMNS for name in names)
