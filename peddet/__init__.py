"""A pedestrian detector for thermal infrared video."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from peddet.detection.camera import Camera
    from peddet.detection.detections import Detections
    from peddet.detection.detector import Detector
    from peddet.detection.tracking import Tracker
    from peddet.errors import PeddetError, PeddetWarning
    from peddet.sources.frame import Frame
    from peddet.tabular.estimator import ParetoSVC

__version__ = "0.1.0"
__all__ = ["Camera", "Detections", "Detector", "Frame", "ParetoSVC", "PeddetError", "PeddetWarning", "Tracker"]

_HOMES = {
    "Camera": "peddet.detection.camera",
    "Detections": "peddet.detection.detections",
    "Detector": "peddet.detection.detector",
    "Frame": "peddet.sources.frame",
    "ParetoSVC": "peddet.tabular.estimator",
    "PeddetError": "peddet.errors",
    "PeddetWarning": "peddet.errors",
    "Tracker": "peddet.detection.tracking",
}


def __getattr__(name: str) -> Any:
    # Importing on first use keeps numba and OpenCV out of `peddet --help`.
    if name not in _HOMES:
        raise AttributeError(f"module 'peddet' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
