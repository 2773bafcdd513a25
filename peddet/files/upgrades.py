"""What earlier releases stored, in today's terms: models, run folders and pickles of ParetoSVC.

The fingerprints of format 1 need the image decoders, and so are checked in training/splits.py.
"""

from __future__ import annotations

import re
import sys
from collections.abc import Mapping
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import numpy as np

_RENAMED = {"default": "classic"}  # shipped models and pipelines
_NETWORK_TERMS = "for research and prototypes, as most of its data states no licence; for a product, train on your own"
_ARRAYS = {"template": "segmenter.weights", "alignment": "segmenter.alignment", "network": "crop_network"}


def run_settings(manifest: Mapping[str, Any]) -> dict[str, Any]:
    """The settings in a run's manifest, with today's names for its pipeline and its model."""
    settings = dict(manifest["settings"])
    for key in settings.keys() & {"pipeline", "start", "model"}:
        settings[key] = _RENAMED.get(settings[key], settings[key])
    if manifest["format_version"] == 1:
        settings["informed"] = False
    return settings


def upgraded_model(
    header: Mapping[str, Any], arrays: Mapping[str, np.ndarray]
) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """The header and arrays of a model, or of a run's candidates, as today's format has them."""
    import numpy as np  # `import peddet` loads this module, and `--help` must not wait for numpy

    header, arrays = dict(header), dict(arrays)
    header["pipeline"] = _RENAMED.get(header["pipeline"], header["pipeline"])
    if header["format_version"] >= 2:
        return header, arrays

    if header["segmentation"] == "template":
        header["segmenter"] = {"kind": "template", "gate_share": header.get("gate_share", 0.15), "levels_per_octave": 4}
    elif header["segmentation"] == "edge pairs":
        header["segmenter"] = {"kind": "edge pairs"}
    else:
        raise ValueError(header["segmentation"])

    card = header["card"] = dict(header.get("card", {}))
    terms = [card.pop("terms")] if "terms" in card else []
    header["suppression"] = {"overlap": 0.6, "of_smaller": True, "nesting": header.get("nesting", 1)}
    if "network" in arrays:
        header["suppression"] |= {"overlap": 0.45, "of_smaller": False}
        header["shortlist"] = {"network_weight": 0.25, "fewest": 10, "plausible": -1.0}
        terms.append(_NETWORK_TERMS)  # every network of this format descends from a shipped one
    header["terms"] = list(dict.fromkeys(terms))
    header["inherited_svms"] = header.get("elders", [])

    arrays.setdefault("seen", np.empty(0, np.uint64))
    new_names = {name: re.sub(r"^elder", "inherited", name) for name in arrays} | _ARRAYS
    return header, {new_names[name]: array for name, array in arrays.items()}


_NEW_NAMES = {
    "peddet.search.checkpoints": "peddet.search.run_folder",
    "peddet.search.rows": "peddet.search.fitness",
    "peddet.selection": "peddet.search",
    "peddet.selection.fitness": "peddet.search.fitness",
    "peddet.selection.rows": "peddet.search.fitness",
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
