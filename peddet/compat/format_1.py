"""Models and runs of format 1, in today's terms. Only this module may ask which pipeline a file holds."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

_NETWORK_TERMS = "for research and prototypes, as most of its data states no licence; for a product, train on your own"
_ARRAYS = {"template": "segmenter.weights", "alignment": "segmenter.alignment", "network": "crop_network"}


def run_settings(manifest: Mapping[str, Any]) -> dict[str, Any]:
    """The settings in a run's manifest. No search of format 1 was informed."""
    if manifest["format_version"] == 1:
        return {**manifest["settings"], "informed": False}
    return dict(manifest["settings"])


def upgraded(
    header: Mapping[str, Any], arrays: Mapping[str, np.ndarray]
) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """The header and arrays of a model, or of a run's candidates, as today's format has them."""
    header, arrays = dict(header), dict(arrays)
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
