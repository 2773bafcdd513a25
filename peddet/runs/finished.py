"""What a search tells its user while it runs, and what it hands back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from peddet.detection.model import Model
from peddet.tables.model import TableModel

Say = Callable[[str], None]


@dataclass(frozen=True, eq=False)
class Finished:
    members: int  # of the front
    model: Model | TableModel
    remarks: Sequence[str] = ()  # the run's last words
