"""The SVMs that no other beats, and how a run folder keeps them."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from peddet.search import measurements
from peddet.search.fitness import Hyperparameters
from peddet.search.run_folder import RunFolder


@dataclass(frozen=True, eq=False)
class Front:
    table: np.ndarray
    settings: Mapping[int, Hyperparameters]  # by id

    @property
    def members(self) -> list[Hyperparameters]:
        return [self.settings[number] for number in self.table["id"].tolist()]

    def save(self, folder: RunFolder, evaluated: np.ndarray) -> None:
        kernels = {"scales": np.array([member.scales for member in self.members])}
        if self.members[0].axes is not None:
            kernels["axes"] = np.array([member.axes for member in self.members])
        folder.save_results(evaluated, self.table, kernels)

    @classmethod
    def load(cls, folder: RunFolder) -> "Front":
        table, kernels = folder.load_front()
        settings = {}
        for place, member in enumerate(table):
            settings[int(member["id"])] = Hyperparameters(
                float(member["c_pos"]),
                float(member["c_neg"]),
                kernels["scales"][place],
                float(member["fusion"]),
                axes=kernels["axes"][place] if "axes" in kernels else None,
                offset=float(member["offset"]) if "offset" in measurements.names_of(table.dtype) else 0.0,
            )
        return cls(table, settings)
