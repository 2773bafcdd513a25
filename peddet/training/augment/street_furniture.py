"""Drawn things that are mistaken for people in traffic."""

from collections.abc import Callable

import cv2
import numpy as np

from peddet.training.augment.cutouts import Cutout

_SIZE = 128  # px of the canvas; shapes are given in its units, from 0 to 1

Points = list[tuple[float, float]]


class _Pen:
    """Draws in random shades, so that a thing's parts differ as real ones do."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.canvas, self.between = np.zeros((_SIZE, _SIZE), np.uint8), rng.uniform

    def line(self, points: Points, width: float) -> None:
        cv2.polylines(self.canvas, [_pixels(points)], False, self._shade(), max(1, round(width * _SIZE)))

    def fill(self, points: Points) -> None:
        cv2.fillPoly(self.canvas, [_pixels(points)], self._shade())

    def oval(self, x: float, y: float, across: float, down: float) -> None:
        centre, radii = _pixels([(x, y), (across, down)]).tolist()
        cv2.ellipse(self.canvas, centre, radii, 0, 0, 360, self._shade(), cv2.FILLED)

    def block(self, half_width: float, top: float, bottom: float, taper: float = 1) -> None:
        narrow = half_width * taper
        self.fill([(0.5 - narrow, top), (0.5 + narrow, top), (0.5 + half_width, bottom), (0.5 - half_width, bottom)])

    def _shade(self) -> tuple[float]:
        return (self.between(60, 255),)


def _wheel(pen: _Pen) -> None:
    squash = pen.between(0.2, 1)
    for radius in (0.48, pen.between(0.26, 0.36), 0.08):
        pen.oval(0.5, 0.5, radius * squash, radius)
    for angle in np.arange(5) * 2 * np.pi / 5 + pen.between(0, 1):
        pen.line([(0.5, 0.5), (0.5 + 0.28 * squash * np.cos(angle), 0.5 + 0.28 * np.sin(angle))], 0.04)


def _lamp(pen: _Pen) -> None:
    pen.block(pen.between(0.015, 0.06), 0.1, 0.98, pen.between(0.5, 1))
    pen.block(pen.between(0.04, 0.1), pen.between(0.7, 0.95), 0.98)
    pen.oval(0.5, 0.13, pen.between(0.04, 0.12), pen.between(0.05, 0.11))


def _sign(pen: _Pen) -> None:
    pen.block(pen.between(0.01, 0.035), 0.02, 0.98)
    bottom = pen.between(0.2, 0.65)
    pen.block(pen.between(0.07, 0.2), pen.between(0.02, 0.15), bottom)
    for y in np.linspace(0.15, bottom - 0.07, int(pen.between(0, 4))):
        pen.oval(0.5, y, 0.05, 0.05)


def _cone(pen: _Pen) -> None:
    half_width, taper = pen.between(0.08, 0.24), pen.between(0.1, 1)
    for bottom in (0.95, pen.between(0.5, 0.8), pen.between(0.2, 0.45)):
        share = taper + (1 - taper) * bottom
        pen.block(half_width * share, 0.03, bottom, taper / share)
    pen.block(half_width * pen.between(1, 1.6), 0.92, 0.98)


def _palm(pen: _Pen) -> None:
    crown, reach = 0.5 + pen.between(-0.06, 0.06), pen.between(0.1, 0.24)
    pen.line([(0.5, 0.95), (0.5, 0.6), (crown, reach)], pen.between(0.03, 0.14))
    for angle in pen.between(0, 2 * np.pi, 14):
        pen.line(
            [(crown, reach), (crown + reach * np.cos(angle), reach + reach * np.sin(angle))], pen.between(0.02, 0.07)
        )


def _heap(pen: _Pen) -> None:
    for _ in range(int(pen.between(3, 9))):
        pen.oval(pen.between(0.4, 0.6), pen.between(0.3, 0.7), pen.between(0.02, 0.14), pen.between(0.04, 0.28))


def _underbody(pen: _Pen) -> None:
    """The warm parts of a car: its tyres, and an axle, a grille or an exhaust between them."""
    tyre, level = pen.between(0.04, 0.12), pen.between(0.4, 0.55)
    pen.block(pen.between(0.2, 0.45), level - pen.between(0.02, 0.25), level, pen.between(0.7, 1))
    for x in (0.15, 0.85):
        pen.oval(x, 0.55, tyre, pen.between(0.08, 0.14))
    for _ in range(int(pen.between(0, 3))):
        pen.oval(pen.between(0.25, 0.75), level, pen.between(0.03, 0.15), pen.between(0.02, 0.06))


_THINGS: tuple[Callable[[_Pen], None], ...] = (_wheel, _lamp, _sign, _cone, _palm, _heap, _underbody)


def drawn(rng: np.random.Generator) -> Cutout:
    pen = _Pen(rng)
    _THINGS[rng.integers(len(_THINGS))](pen)
    left, _, width, _ = cv2.boundingRect(pen.canvas)
    shades = pen.canvas[:, max(left - 4, 0) : left + width + 4].astype(np.float32)
    mottle = cv2.resize(rng.normal(1, rng.uniform(0, 0.25), (12, 6)).astype(np.float32), shades.shape[::-1])
    cover = (shades > 0).astype(np.float32)
    return Cutout(cover, shades * mottle / shades[shades > 0].mean(), np.array([0, 0, shades.shape[1], _SIZE]))


def _pixels(points: Points) -> np.ndarray:
    return np.rint(np.multiply(points, _SIZE)).astype(np.int32)
