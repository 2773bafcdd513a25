"""What earlier releases pickled: the modules that have moved since, and the state that their objects lack."""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

_NEW_NAMES = {
    "peddet.detection.camera": "peddet.road.camera",
    "peddet.selection": "peddet.search",
    "peddet.selection.fitness": "peddet.search.fitness",
    "peddet.selection.rows": "peddet.search.rows",
    "peddet.sources.cropping": "peddet.heat.pixels",
    "peddet.sources.ros.stamped": "peddet.sources.frame",
    "peddet.tabular": "peddet.tables",
    "peddet.tabular.estimator": "peddet.tables.estimator",
    "peddet.tabular.model": "peddet.tables.model",
}


class Aliases:
    """An entry of `sys.meta_path`, which imports an old name as the module that it has become."""

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        if name not in _NEW_NAMES:
            return None
        return ModuleSpec(name, self)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, placeholder: ModuleType) -> None:
        sys.modules[placeholder.__name__] = import_module(_NEW_NAMES[placeholder.__name__])


def first_estimator_state(state: dict[str, Any], defaults: dict[str, Any]) -> dict[str, Any]:
    """The first release's ParetoSVC had fewer arguments, and kept no rows to check a member on."""
    if "_decision" not in state:
        return defaults | state
    fitted: dict[str, Any] = {
        "_train": state["_rows"],
        "_outer": [],
        "_extern": None,
        "_sign": 1,
        "_log_odds_slope": None,
    }
    return defaults | state | fitted
