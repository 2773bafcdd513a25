"""Names of models and pipelines that have changed."""

from collections.abc import Mapping
from typing import Any

_RENAMED = {"default": "classic"}
_NAMING_SETTINGS = ("pipeline", "start", "model")


def current_name(name: str) -> str:
    """What a shipped model or a pipeline is called today. Any other name, such as a file's, stays as it is."""
    return _RENAMED.get(name, name)


def with_current_names(settings: Mapping[str, Any]) -> dict[str, Any]:
    """A run's settings, stored or newly given, with today's names for its pipeline and its model."""
    return {**settings, **{key: current_name(settings[key]) for key in _NAMING_SETTINGS if settings.get(key)}}
