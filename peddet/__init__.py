"""A pedestrian detector for thermal infrared video."""

import os
import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any

from peddet.files import upgrades

if TYPE_CHECKING:
    from peddet.detection.descriptor import describe
    from peddet.detection.detections import Detections
    from peddet.detection.detector import Detector
    from peddet.errors import PeddetError, PeddetWarning
    from peddet.road.camera import Camera
    from peddet.sources.source import Frame
    from peddet.streaming.steps import Tracker
    from peddet.tables.estimator import ParetoSVC

__version__ = "0.2.0"
__all__ = [
    "Camera",
    "Detections",
    "Detector",
    "Frame",
    "ParetoSVC",
    "PeddetError",
    "PeddetWarning",
    "Tracker",
    "describe",
]

_HOMES = {
    "Camera": "peddet.road.camera",
    "Detections": "peddet.detection.detections",
    "Detector": "peddet.detection.detector",
    "Frame": "peddet.sources.source",
    "ParetoSVC": "peddet.tables.estimator",
    "PeddetError": "peddet.errors",
    "PeddetWarning": "peddet.errors",
    "Tracker": "peddet.streaming.steps",
    "describe": "peddet.detection.descriptor",
}

# onnxruntime reads this once, on import. Without it, it stores a device id and reports to Microsoft.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
sys.meta_path.insert(0, upgrades.Aliases())


def __getattr__(name: str) -> Any:
    # Importing on first use keeps numba and OpenCV out of `peddet --help`.
    if name not in _HOMES:
        raise AttributeError(f"module 'peddet' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
