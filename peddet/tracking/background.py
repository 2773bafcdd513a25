"""Whether the camera stands still, so that moving in the picture is moving against the background."""

import numpy as np

CHECK_SECONDS = 0.3
LEAST_AGREEMENT = 0.6  # of edges, from -1 to 1


class Background:
    def __init__(self) -> None:
        self.is_still = True  # until it is seen to move
        self._edges: np.ndarray | None = None
        self._waited = 0.0

    def see(self, thumbnail: np.ndarray | None, seconds: float) -> None:
        """`seconds` is the time since the frame before."""
        self._waited += seconds
        if thumbnail is None:
            self.is_still = self.is_still and self._edges is not None
        elif self._edges is None or self._waited >= CHECK_SECONDS:
            # Horizontal differences, since a drive keeps its sky above its road. Their roots, so that a few warm
            # people count for little and a change of gain for nothing.
            steps = np.diff(thumbnail[::3, ::3].astype(np.float64)).ravel()
            edges = np.sign(steps) * np.sqrt(abs(steps))
            edges /= np.sqrt(edges @ edges) or 1
            if self._edges is not None and len(edges) == len(self._edges):
                self.is_still = bool(edges @ self._edges >= LEAST_AGREEMENT)
            self._edges, self._waited = edges, 0.0
