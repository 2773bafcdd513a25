"""Small training pictures for the networks: windows of several frames side by side, much altered.

A mosaic spends nearly all its pixels on people and on busy backgrounds, where a whole frame is mostly road and sky.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from peddet import boxes
from peddet.detection.pipeline import SMALL_FRAME_ROWS
from peddet.evaluation.labelled import LabelledFrame
from peddet.training.augment import bodies, cameras, cutouts, street_furniture
from peddet.training.augment.augmentation import Augmentation
from peddet.training.augment.cutouts import Outlines
from peddet.training.augment.frame_store import MAX_TILT, FrameStore, StoredFrame
from peddet.training.views import View

WIDTH, HEIGHT = 256, 160
TILE_WIDTHS = (96, 160)
PERSON_LENGTHS = (18, 154)  # px, of the person that a tile is cut around
FALSE_ALARM_SHARE = 0.3  # of the tiles, once a segmenter has raised some
PERSON_SHARE, CLOSE_UP_SHARE = 0.55, 0.06  # of the rest; the other tiles are cut around busy spots
UPTURNED_SHARE = 0.2  # of the tiles around busy spots, which makes new backgrounds of them
TRANSPOSED_SHARE = 0.045  # of all tiles, in which real people seem to lie
SQUEEZED_SHARE = 0.08  # of all tiles, as when 16:9 is saved as a square or 4:3 as 16:9
BODIES_A_MOSAIC, HOT_SHARE = 0.5, 0.65
SHORTEST_LYING = 26  # px
BLACK_HOT_SHARE = 0.09  # of the mosaics
FAINTEST = 0.045  # contrast of what is pasted, which a camera's noise must not drown
LEAST_SHOWN = (0.4, 0.45)  # of a person's width and height, below which they are ignored
LIMB_HEIGHT = 200  # px: a small part of a taller person is background, as a coarser level finds the whole
UNALTERED_ZOOM = 0.35  # octaves either way from a level of the segmenter
COARSER_FROM = (110, 170)  # px, between which the next level takes a person over


@dataclass(frozen=True, eq=False)
class Supply:
    """A set of pictures, and how often it is drawn beside the other sets."""

    store: FrameStore
    for_people: float = 1.0
    for_backgrounds: float = 1.0  # less for a set that shows few places
    is_thermal: bool = True


@dataclass(frozen=True, eq=False)
class Mosaics:
    supplies: Sequence[Supply]
    outlines: Outlines | None = None
    lifted: Sequence[cutouts.Cutout] = ()  # people cut out of the thermal frames

    @classmethod
    def of(cls, thermal: Sequence[LabelledFrame], jobs: int) -> "Mosaics":
        return cls([Supply(FrameStore(thermal, jobs))], lifted=Augmentation.of(["pasting"], thermal, jobs).people)

    def draw(self, rng: np.random.Generator) -> View:
        """People keep their own widths."""
        view = _tiled(self._tile_either_way, np.array([WIDTH, HEIGHT]), rng)
        for _ in range(rng.poisson(1.0)):
            _paste_furniture(view, rng)
        for _ in range(rng.poisson(BODIES_A_MOSAIC)):
            view = self._with_body(view, rng)
        if self.outlines and rng.random() < 0.2:
            view = _with_crowd(view, self.outlines, rng)
        elif (self.outlines or self.lifted) and rng.random() < 0.45:
            view = self._with_group(view, rng)
        if len(view.people) and rng.random() < 0.2:
            view = _with_occluder(view, rng)
        if rng.random() < 0.3:
            view = _with_mast(view, rng)
        return View(_through_a_camera(np.ascontiguousarray(view.image), rng), view.people, view.ignored)

    def draw_unaltered(self, rng: np.random.Generator) -> View:
        """Of the frames nearly as the segmenter sees them."""
        view = _tiled(self._unaltered_tile, np.array([WIDTH, HEIGHT]), rng)
        return View(view.image * np.float32(2 ** rng.uniform(-0.3, 0.3)), view.people, view.ignored)

    def _unaltered_tile(self, room: np.ndarray, rng: np.random.Generator) -> View:
        store = _drawn(self.supplies, [own.for_people for own in self.supplies], rng).store
        scale = 2 ** rng.uniform(-UNALTERED_ZOOM, UNALTERED_ZOOM)
        if store.has_people and rng.random() < PERSON_SHARE:
            frame = store.frame_with_people(rng)
            box = frame.people[rng.integers(len(frame.people))]
        elif store.false_alarms and rng.random() < 0.5:
            frame, box = store.false_alarms[rng.integers(len(store.false_alarms))]
        else:
            frame = store.any_frame(rng)
            spot = frame.busy_spots[rng.integers(len(frame.busy_spots), size=1)]
            (box,) = boxes.upright(spot, rng.uniform(20, 160, 1))
        # The window is of the level on which the segmenter would find a person of this length.
        length = scale * max(box[2:] - box[:2])
        if frame.size[1] < SMALL_FRAME_ROWS:
            scale, length = 2 * scale, 2 * length
        while length > rng.uniform(*COARSER_FROM):
            scale, length = scale / 4, length / 4
        zoom = scale * np.array([2 ** rng.uniform(-0.1, 0.1), 1])
        return _window(frame, (box[:2] + box[2:]) / 2, np.maximum(room - 0.6 * length, 0), zoom, room, rng)

    def _tile_either_way(self, room: np.ndarray, rng: np.random.Generator) -> View:
        if rng.random() < TRANSPOSED_SHARE:
            return _without_specks(self._tile(room[::-1], rng).transposed())
        return self._tile(room, rng)

    def _tile(self, room: np.ndarray, rng: np.random.Generator) -> View:
        supply = _drawn(self.supplies, [own.for_backgrounds for own in self.supplies], rng)
        peopled = [own for own in self.supplies if own.store.has_people]
        kind, upturned = rng.random(), False
        if supply.store.false_alarms and rng.random() < FALSE_ALARM_SHARE:
            frame, box = supply.store.false_alarms[rng.integers(len(supply.store.false_alarms))]
            scale = min(
                2 ** rng.normal(0, 0.3) * min(PERSON_LENGTHS[1] / max(box[2:] - box[:2]), 1), _most_zoom(supply)
            )
            spot, play = (box[:2] + box[2:]) / 2, room / 2
        elif peopled and kind < PERSON_SHARE + CLOSE_UP_SHARE and room.min() >= 32:
            supply = _drawn(peopled, [own.for_people for own in peopled], rng)
            frame = supply.store.frame_with_people(rng)
            person = frame.people[rng.integers(len(frame.people))]
            own_height = max(*(person[2:] - person[:2]), 1)
            lowest, tallest = PERSON_LENGTHS
            height = min(lowest * (tallest / lowest) ** rng.random(), room[1])
            if kind > PERSON_SHARE:
                height = LIMB_HEIGHT * rng.uniform(1, 2)
            scale = min(max(height / own_height, 0.18), _most_zoom(supply))
            spot = (person[:2] + person[2:]) / 2
            play = np.array([0.9 * room[0], abs(room[1] - 0.8 * scale * own_height)])
        else:
            frame = supply.store.any_frame(rng)
            scale = min(2 ** rng.triangular(-2, 0, 1), _most_zoom(supply))
            spot, play = frame.busy_spots[rng.integers(len(frame.busy_spots))], room / 2
            upturned = rng.random() < UPTURNED_SHARE

        stretch = rng.uniform(-0.2, 0.2)
        if rng.random() < SQUEEZED_SHARE:
            stretch += rng.choice([-0.75, -0.75, -0.4, 0.3])
        view = _window(frame, spot, play, scale * np.array([2**stretch, 1]), room, rng)
        if upturned:
            view = view.upside_down()
        return View(_regraded(view.image, 0.05 if supply.is_thermal else 0.5, rng), view.people, view.ignored)

    def _with_group(self, view: View, rng: np.random.Generator) -> View:
        """One to three synthetic people, each a little in front of the last."""
        taken, people = np.vstack([view.people, view.ignored]), view.people
        height = 17 * 2 ** (2.8 * rng.random() ** 1.3)
        centre = rng.uniform((0, height / 2), (WIDTH, HEIGHT - height / 2))
        step = rng.choice([-1, 1]) * height
        for _ in range(rng.choice([1, 1, 2, 3])):
            person = self._standing_person(rng)
            box = cutouts.paste(view.image, person, height * rng.uniform(0.88, 1.12), taken, rng, centre, FAINTEST)
            if box is not None:
                people = np.vstack([people, box])
            centre += (step * rng.uniform(0.18, 0.5), height * rng.uniform(-0.05, 0.1))
        return View(view.image, people, view.ignored)

    def _standing_person(self, rng: np.random.Generator) -> cutouts.Cutout:
        if self.outlines and (not self.lifted or rng.random() < 0.75):
            return self.outlines.person(rng)
        return self.lifted[int(rng.integers(len(self.lifted)))]

    def _with_body(self, view: View, rng: np.random.Generator) -> View:
        """A synthetic person in any posture. Some are real outlines, laid on the ground or bent over."""
        kind = rng.random() if self.outlines or self.lifted else 1
        if kind < 0.17:
            degrees = rng.choice([-90, 90]) + rng.normal(0, 12)
            body = self._standing_person(rng).turned(degrees, rng.uniform(0.55, 1))
        elif kind < 0.29:
            body = self._standing_person(rng).bent(rng.choice([-1, 1]) * rng.uniform(20, 85))
        else:
            body = bodies.drawn(rng)
        height, hot = SHORTEST_LYING * 2 ** rng.uniform(0, 2.4) * body.flatness, rng.random() < HOT_SHARE
        taken = np.vstack([view.people, view.ignored])
        for _ in range(3):  # tries to find room
            box = cutouts.paste(view.image, body, height, taken, rng, faintest=1.5 * FAINTEST, hot=hot)
            if box is not None:
                view = View(view.image, np.vstack([view.people, box]), view.ignored)
                return _with_grass(view, box, rng) if rng.random() < 0.2 else view
        return view


def _tiled(tile: Callable[[np.ndarray, np.random.Generator], View], size: np.ndarray, rng: np.random.Generator) -> View:
    """One tile in the top left corner, and more in whatever room it leaves."""
    wanted = size.copy()
    if size[0] > TILE_WIDTHS[1]:
        wanted[0] = rng.integers(*TILE_WIDTHS)
    view = tile(wanted, rng)
    rows, columns = view.image.shape
    if rows < size[1]:
        view = _joined(view, _tiled(tile, np.array([columns, size[1] - rows]), rng), axis=0)
    if columns < size[0]:
        view = _joined(view, _tiled(tile, size - (columns, 0), rng), axis=1)
    return view


def _window(
    frame: StoredFrame, spot: np.ndarray, play: np.ndarray, zoom: np.ndarray, room: np.ndarray, rng: np.random.Generator
) -> View:
    """As much of the zoomed frame as there is room for, with `spot` anywhere within `play` of its middle."""
    whole = np.maximum(frame.size * zoom, 8).astype(int)
    size = np.minimum(room, whole)
    corner = np.clip(spot * zoom - size / 2 + play * rng.uniform(-0.5, 0.5, 2), 0, whole - size)
    return _cut_to_size(frame.window(corner, zoom, size, rng.uniform(-MAX_TILT, MAX_TILT)))


def _paste_furniture(view: View, rng: np.random.Generator) -> None:
    """Some of it lies and some is hot, so that neither makes a person."""
    thing = street_furniture.drawn(rng)
    if rng.random() < 0.25:
        thing = thing.turned(rng.choice([-90, 90]) + rng.normal(0, 12), rng.uniform(0.55, 1))
    height, taken = 18 * 2 ** rng.uniform(0, 2.7) * thing.flatness, np.vstack([view.people, view.ignored])
    cutouts.paste(view.image, thing, height, taken, rng, faintest=FAINTEST, hot=rng.random() < 0.3)


def _with_grass(view: View, box: np.ndarray, rng: np.random.Generator) -> View:
    """Stalks and leaves hide specks of a person, and more of them towards the ground."""
    x1, y1, x2, y2 = box.astype(int)
    image = view.image.copy()
    place = image[y1 : y2 + 1, x1 : x2 + 1]
    specks = cv2.resize(rng.random((int(rng.integers(4, 14)), int(rng.integers(6, 20))), np.float32), place.shape[::-1])
    density = np.linspace(rng.uniform(-0.2, 0.35), rng.uniform(0.4, 0.7), len(place), dtype=np.float32)[:, None]
    place += (6 * (density - specks)).clip(0, 1) * (np.median(place[[0, -1]]) - place)
    return View(image, view.people, view.ignored)


def _drawn(supplies: Sequence[Supply], weights: Sequence[float], rng: np.random.Generator) -> Supply:
    cumulative = np.cumsum(weights)
    return supplies[int(cumulative.searchsorted(rng.random() * cumulative[-1], side="right"))]


def _most_zoom(supply: Supply) -> float:
    return 2.2 if supply.is_thermal else 1.3  # photographs have small people without boxes


def _joined(first: View, second: View, axis: int) -> View:
    shift = np.zeros(4)
    shift[1 - axis :: 2] = first.image.shape[axis]
    return View(
        np.concatenate([first.image, second.image], axis),
        np.concatenate([first.people, second.people + shift]),
        np.concatenate([first.ignored, second.ignored + shift]),
    )


def _without_specks(view: View) -> View:
    """From afar, someone who lies is a warm bar, and so is every exhaust."""
    counts = boxes.lengths(view.people) >= SHORTEST_LYING
    return View(view.image, view.people[counts], np.vstack([view.ignored, view.people[~counts]]))


def _cut_to_size(view: View) -> View:
    """Boxes end at the picture's border, as a labeller would draw them."""
    limits = view.image.shape[::-1] * 2
    people, ignored = view.people.clip(0, limits), view.ignored.clip(0, limits)
    shown = (people[:, 2:] - people[:, :2]) / np.maximum(view.people[:, 2:] - view.people[:, :2], 1e-6)
    counts = (shown >= LEAST_SHOWN).all(axis=1)
    is_limb = (boxes.heights(view.people) > LIMB_HEIGHT) & (shown[:, 1] < 0.45)
    ignored = np.concatenate([ignored, people[~counts & ~is_limb]])
    return View(view.image, people[counts], ignored[boxes.areas(ignored) > 0])


def _regraded(image: np.ndarray, inverted_share: float, rng: np.random.Generator) -> np.ndarray:
    """Another curve from temperature to brightness. By day, people are often colder than the road."""
    if rng.random() < 0.5:
        image = cv2.pow(np.maximum(image, 0) + 0.01, 2 ** rng.uniform(-1.2, 0.5))
    if rng.random() < 0.15:
        fold = image.mean() + rng.uniform(0, 2) * image.std()
        image = image - rng.uniform(0.7, 2) * np.maximum(image - fold, 0)
    if rng.random() < inverted_share:
        image = 1 - image
    return image


def _with_crowd(view: View, outlines: Outlines, rng: np.random.Generator) -> View:
    crowd, people, shown = outlines.crowd(int(rng.integers(2, 8)), rng)
    height, taken = 24 * 2 ** (2.1 * rng.random() ** 1.5), np.vstack([view.people, view.ignored])
    for _ in range(3):  # tries to find room
        box = cutouts.paste(view.image, crowd, height, taken, rng, faintest=2 * FAINTEST)
        if box is not None:
            zoom = np.tile((box[2:] - box[:2]) / (crowd.box[2:] - crowd.box[:2]), 2)
            people = (people - np.tile(crowd.box[:2], 2)) * zoom + np.tile(box[:2], 2)
            counts = shown >= 0.5
            return View(
                view.image, np.vstack([view.people, people[counts]]), np.vstack([view.ignored, people[~counts]])
            )
    return view


def _with_occluder(view: View, rng: np.random.Generator) -> View:
    """A piece of background hides one person's legs, as a parked car would."""
    index = rng.integers(len(view.people))
    x1, y1, x2, y2 = view.people[index]
    height = y2 - y1
    if x2 - x1 > height:
        return view
    reach = height * rng.uniform(0.05, 0.6, 3)
    region = np.array([x1 - reach[0], y2 - height * rng.uniform(0.15, 0.4), x2 + reach[1], y2 + reach[2] / 2])
    region = region.clip(0, (WIDTH, HEIGHT) * 2).astype(int)
    size = region[2:] - region[:2]
    source = np.tile(rng.integers((WIDTH, HEIGHT) - size + 1), 2) + np.r_[0, 0, size]
    everyone = np.vstack([view.people, view.ignored])
    touched = boxes.intersections(np.array([region, source]), everyone) > 0
    if touched[0].sum() > 1 or touched[1].any():
        return view
    image, people = view.image.copy(), view.people.copy()
    image[region[1] : region[3], region[0] : region[2]] = view.image[source[1] : source[3], source[0] : source[2]]
    people[index, 3] = (region[1] + y2) / 2  # some labellers box what shows, and some the whole person
    return View(image, people, view.ignored)


def _with_mast(view: View, rng: np.random.Generator) -> View:
    """A mast, a trunk or a corner hides one side of a person. As often it hides nobody, so that it is no cue."""
    height = 24 * 2 ** rng.uniform(0, 2.4)
    (x, y), hidden = rng.uniform(0, (WIDTH, HEIGHT)), None
    if len(view.people) and rng.random() < 0.6:
        hidden = rng.integers(len(view.people))
        (x, y), height = boxes.centres(view.people)[hidden], boxes.heights(view.people)[hidden]
    side = rng.choice([-1, 1])
    near = x + side * height * rng.uniform(-0.02, 0.12)
    left, right = sorted([near, near + side * height * rng.uniform(0.08, 0.7)])
    top, bottom = y + height * rng.uniform((-1.5, 0.5), (-0.55, 1.2))
    region = np.array([left, top, right, bottom]).clip(0, (WIDTH, HEIGHT) * 2).astype(int)
    touched = np.flatnonzero(boxes.intersections(region[None], view.people)[0] > 0)
    if (region[2:] - region[:2]).min() < 2 or (touched != hidden).any():
        return view
    image = view.image.copy()
    place = image[region[1] : region[3], region[0] : region[2]]
    shading = rng.normal(0, 0.3, (3, 1)) + rng.normal(0, 0.4, (1, 4)) + rng.normal(0, 1.2)
    place[:] = place.mean() + max(place.std(), FAINTEST) * cv2.resize(shading, place.shape[::-1])
    return View(image, view.people, view.ignored)


def _through_a_camera(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    kind = rng.random()
    if kind < 0.3:
        image = cameras.enhanced(image, rng)
    elif kind < 0.55:
        image = cameras.other_camera(image, rng)
    elif kind < 0.8:
        image = cameras.raw(image, rng)
    image = image * np.float32(2 ** rng.uniform(-0.5, 0.3))
    if rng.random() < BLACK_HOT_SHARE:
        return 1 - image * np.float32(2 ** rng.uniform(0, 0.6))  # tone leaves more of a dark tail beyond its range
    return image
