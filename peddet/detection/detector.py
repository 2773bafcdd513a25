"""From one picture to its people, with no memory of other frames."""

from collections.abc import Iterable, Iterator
from copy import copy
from dataclasses import replace
from functools import cache
from os import PathLike, fspath
from time import perf_counter
from typing import NamedTuple

import numpy as np

from peddet import boxes
from peddet.detection import storage
from peddet.detection.detections import Detections, View, changed, is_flat, source_boxes, thumbnail_of, upright_in
from peddet.detection.features.foot_row import foot_rows
from peddet.detection.model import Model
from peddet.detection.pipeline import HEIGHT_RANGE, Timer, untimed
from peddet.detection.segmentation.segmenter import CANDIDATE_RANGE
from peddet.errors import warn
from peddet.road.camera import Camera, named_camera, road_in_frame
from peddet.road.ground import Outlines, Road, locate
from peddet.sources.finding import find_sources
from peddet.sources.heat import colours, counts, pixels
from peddet.sources.heat.pixels import Crop
from peddet.sources.heat.reader import HeatReader, thermal_part
from peddet.sources.source import ArrayItem, Arrays, Control, Frame, Source, checked_array

FAINTEST = 0.02  # the least confidence that can continue a track
TONED_ROWS = 32
EXCLUDED_SHARE = 0.5  # of a box, from which it counts as inside an excluded region
NEAR_CAP = 0.7  # of the cap: a person often takes more than one candidate, so the cap bites before it is reached


class Detector:
    """Finds pedestrians in thermal frames.

    It keeps nothing between frames. One instance may be called from several threads, and can be pickled.

    Args:
        model: "accurate", "classic", "paper" or the path of a model file.
        confidence: the least confidence to report, from 0 to 1. None takes the model's own threshold.
        min_height: the height in pixels of the smallest people to search for. None takes the model's, which may be
            lower in frames of under 200 rows.
        camera: a Camera or its TOML file. It adds distances.
        palette: how heat is shown, such as "black-hot" or "ironbow". None reads grey as white-hot, and colour
            through the known palette that fits, with a PeddetWarning.
        max_candidates: how many regions of a frame segmentation passes on. None takes the model's.
        crop: x, y, width and height of the part to search. Boxes stay in the whole frame's pixels.
        exclude: regions, each as x, y, width and height in the whole frame, such as a bonnet or a statue. A box that
            lies half or more inside one is not reported.
        rotate: 0, 90, 180 or 270 degrees, by which each frame is turned clockwise for the search. Boxes, `crop` and
            `exclude` stay in the frame's own pixels, and `camera` describes the turned picture. With None, `stream`
            notices a camera that is on its side or upside down.

    Raises:
        PeddetError: the model or camera file is missing, damaged or from a newer peddet.
        ValueError: a setting is out of range.

    Example:
        >>> import peddet
        >>> peddet.Detector("classic", confidence=0.5)
        Detector(model='classic', confidence=0.5, min_height=28, max_candidates=40)
    """

    def __init__(
        self,
        model: str | PathLike[str] | Model = "accurate",
        confidence: float | None = None,
        min_height: float | None = None,
        camera: Camera | str | PathLike[str] | None = None,
        palette: str | None = None,
        *,
        max_candidates: int | None = None,
        crop: tuple[int, int, int, int] | None = None,
        exclude: Iterable[tuple[int, int, int, int]] = (),
        rotate: int | None = None,
    ) -> None:
        if isinstance(model, Model):
            self._name = model.pipeline.name
        else:
            self._name = fspath(model)
            model = storage.load_model(model)
        pipeline = model.pipeline
        self._has_own_height = min_height is not None
        if min_height is not None:
            pipeline = replace(
                pipeline, min_height=_within("min_height", min_height, *HEIGHT_RANGE), small_frame_share=1
            )
        if max_candidates is not None:
            limit = int(_within("max_candidates", max_candidates, *CANDIDATE_RANGE))
            pipeline = replace(pipeline, max_candidates=limit)
        self._model = replace(model, pipeline=pipeline)
        self._confidence = model.threshold if confidence is None else _within("confidence", confidence, 0, 1)
        self._camera, self._camera_name = named_camera(camera)
        self._palette = None if palette is None else colours.checked_palette(palette)
        self._crop = None if crop is None else Crop.checked(crop)
        self._exclude = [Crop.checked(np.atleast_1d(one).tolist(), "each region to exclude") for one in exclude]
        if rotate not in (None, *pixels.ROTATIONS):
            raise ValueError(f"rotate must be 0, 90, 180 or 270, got {rotate!r}")
        self._rotate = None if rotate is None else int(rotate)

    def __repr__(self) -> str:
        pipeline = self._model.pipeline
        settings = [f"model={self._name!r}", f"confidence={self._confidence:.3g}"]
        settings += [f"min_height={pipeline.min_height:g}", f"max_candidates={pipeline.max_candidates}"]
        optional: dict[str, object] = {
            "camera": self._camera,
            "palette": self._palette,
            "crop": self._crop and tuple(self._crop),
            "rotate": self._rotate,
        }
        optional["exclude"] = list(map(tuple, self._exclude)) or None
        settings += [f"{name}={value!r}" for name, value in optional.items() if value is not None]
        return f"Detector({', '.join(settings)})"

    @property
    def model(self) -> Model:
        """The model in use, with this detector's `min_height` and `max_candidates`. Its own fields are internal."""
        return self._model

    @property
    def palette(self) -> str | None:
        """The palette that was named."""
        return self._palette

    @property
    def rotate(self) -> int | None:
        """The rotation that was named."""
        return self._rotate

    @property
    def exclude(self) -> np.ndarray:
        """The (n, 4) regions in which nobody is reported, as x1, y1, x2, y2."""
        return boxes.from_xywh(np.array(self._exclude, np.float64).reshape(-1, 4))

    @property
    def confidence(self) -> float:
        """The least confidence that is reported."""
        return self._confidence

    @property
    def camera(self) -> Camera | None:
        """The camera in use, whose pitch may be set between frames."""
        return self._camera

    def __call__(self, frame: np.ndarray) -> Detections:
        """Find the people in one frame.

        Args:
            frame: a (height, width) array of uint8, uint16, int16 or floats, in any unit where warmer is larger,
                or a BGR picture. NaNs and masked values are filled in. It is never changed.

        Returns:
            The people, most confident first.

        Example:
            >>> import cv2, peddet
            >>> image = cv2.imread("sample_data/labelled/images/synthetic-102-000.jpg", cv2.IMREAD_ANYDEPTH)
            >>> peddet.Detector()(image).xyxy.shape
            (2, 4)
        """
        return self.with_candidates(frame)[0]

    def with_candidates(self, frame: np.ndarray) -> tuple[Detections, np.ndarray]:
        """Find the people in one frame, and also give what segmentation proposed.

        Args:
            frame: as for calling the detector.

        Returns:
            The people, and the (n, 4) candidates, best first.

        Example:
            >>> import cv2, peddet
            >>> image = cv2.imread("sample_data/labelled/images/synthetic-102-000.jpg", cv2.IMREAD_ANYDEPTH)
            >>> found, candidates = peddet.Detector("classic", max_candidates=25).with_candidates(image)
            >>> len(found), len(candidates)
            (2, 25)
        """
        frame = counts.single_frame(checked_array(frame), "the frame")
        findings = search(self, search_area(self, frame, HeatReader(self._palette), "the frame"))
        warn_if_crowded(self, findings.found, "the frame")
        found = findings.found
        assert found.view is not None and found.view.thumbnail is not None
        if not len(found) and is_flat(found.view.thumbnail):
            found = replace(found, health="blind")
        return found, findings.candidates

    def stream(
        self,
        source: str | int | PathLike[str] | Iterable[ArrayItem],
        track: bool = False,
        *,
        topic: str | None = None,
        scene: bool = True,
        fps: float | None = None,
        motion: str | PathLike[str] | None = None,
    ) -> Iterator[tuple[Frame, Detections]]:
        """Find the people in one frame after another.

        Args:
            source: a file, folder, glob, ROS bag or live source, or any iterable of arrays or (array, seconds) pairs.
            track: follow people over the frames, with a new Tracker for each video.
            topic: the image topic of a ROS bag that has several.
            scene: learn where the ground is from earlier frames, and lower the confidence of boxes that are off it.
            fps: frames a second, for stills and arrays, or in place of a source's own times.
            motion: the vehicle's speed and yaw rate, as a CSV file or a bag's topic. A bag's only one is found.

        Returns:
            An iterator of each Frame and its people. It reads one frame at a time.

        Raises:
            PeddetError: the source is missing, or damaged. A damaged video first yields what can be decoded.

        Example:
            >>> import peddet
            >>> detector = peddet.Detector()
            >>> images = [frame.image for frame, _ in detector.stream("sample_data/synthetic-street.mp4")]
            >>> frame, found = list(detector.stream(images[:20], track=True))[-1]
            >>> frame.index, sorted(found.tracker_id.tolist())
            (19, [1, 2, 3])
        """
        # The one import that points up the layers, so that users need only one object.
        from peddet.streaming.steps import Settings
        from peddet.streaming.stream import Stream, check_settings

        if isinstance(source, str | int | PathLike):
            sources: list[Source] = find_sources(source, topic=topic)
        else:
            sources = [Arrays(source)]
        settings = Settings(scene=scene, track=track, fps=fps, motion=None if motion is None else fspath(motion))
        check_settings(sources, settings)
        streams = (Stream(self, part, settings, Control()) for part in sources)
        return ((result.frame, result.found) for stream in streams for result in stream.results())

    def warmup(self, shape: tuple[int, ...] = (512, 640)) -> None:
        """Compile now, so that the first real frame is as quick as the rest.

        Args:
            shape: the height and width of the frames to come.

        Example:
            >>> import peddet
            >>> peddet.Detector().warmup((256, 320))
        """
        # Every compiled loop runs only on a frame that has room for a person.
        room = min(2 * round(self._model.pipeline.min_height), 4096)
        height, width = (max(side, room) for side in shape[:2])
        self._model.detect(np.random.default_rng(0).integers(0, 256, (height, width), np.uint8))
        foot_rows(np.zeros((2, 2), np.float32), np.empty((0, 4)))
        for palette in colours.known_palettes():
            if palette.name == self._palette:
                palette.heat(palette.colours[None])


class SearchArea(NamedTuple):
    """The part of a frame that is searched."""

    heat: np.ndarray  # with its palette undone
    crop: Crop
    road: Road | None
    shape: tuple[int, ...]  # of the whole frame
    pixel_aspect: float
    rotation: int = 0  # that the search gives it. Only `road` is of the turned picture


class Findings(NamedTuple):
    found: Detections
    candidates: np.ndarray  # (n, 4) regions that segmentation proposed, best first
    toned_rows: np.ndarray  # a few of the view after tone. All would take long to send from another process
    seconds: float  # that the search took


def search_area(
    detector: Detector,
    picture: np.ndarray,
    reader: HeatReader,
    source: str | None,
    pixel_aspect: float = 1,
    rotation: int | None = None,
) -> SearchArea:
    """The first half of a detector's call. It takes frames in order, as `reader` and the camera's pitch may change."""
    crop = detector._crop or thermal_part(picture, source)
    heat = reader.read(crop.of(picture), source)
    for x, y, _, _ in detector._exclude:
        if x >= picture.shape[1] or y >= picture.shape[0]:
            warn(source, f"has no pixel at {x},{y}, where an excluded region begins; give x, y, width and height")
    if detector._exclude and crop.is_covered_by(detector._exclude):
        raise pixels.CropError(
            f"the excluded regions cover all the {crop.width}x{crop.height} pixels that are searched"
        )
    area = SearchArea(heat, crop, None, picture.shape[:2], pixel_aspect)
    return rotated_area(detector, area, rotation or detector.rotate or 0)


def rotated_area(detector: Detector, area: SearchArea, rotation: int) -> SearchArea:
    shape = pixels.rotated_shape(area.shape, rotation)
    road = road_in_frame(detector.camera, shape, detector._camera_name) if detector.camera else None
    return area._replace(road=road, rotation=rotation)


def for_smaller_people(detector: Detector) -> Detector | None:
    """A copy that searches down to the least height, or None if the user has chosen a height."""
    if detector._has_own_height:
        return None
    closer = copy(detector)
    closer._model = replace(detector.model, pipeline=replace(detector.model.pipeline, min_height=HEIGHT_RANGE[0]))
    return closer


def search(detector: Detector, area: SearchArea, timer: Timer = untimed) -> Findings:
    """The second half, which may run in any thread or process."""
    started = perf_counter()
    _keep_freed_buffers()
    aspect = 1 / area.pixel_aspect if area.rotation % 180 else area.pixel_aspect
    square, to_stored = pixels.squared(pixels.rotated(area.heat, area.rotation), aspect)
    every, described = detector.model.detect(square, timer)

    crop = area.crop.offset + np.array([[0.0, 0, area.crop.width, area.crop.height]])
    (searched,) = pixels.rotated_boxes(crop, area.shape, area.rotation)
    offset = np.tile(searched[:2], 2)
    in_frame = every.xyxy * to_stored + offset
    plausible = every.confidence >= min(detector.confidence, FAINTEST)
    if detector._exclude:
        excluded = pixels.rotated_boxes(detector.exclude, area.shape, area.rotation)
        plausible &= boxes.share_inside(in_frame, excluded) < EXCLUDED_SHARE
    in_square = every.xyxy[plausible]
    feet = foot_rows(described.image, in_square) + searched[1]
    upright = upright_in(in_square, np.array([0, 0, *square.shape[::-1]])) & np.isfinite(feet)
    every = changed(every[plausible], xyxy=in_frame[plausible], upright=upright, feet=feet)
    sure = every.confidence >= detector.confidence
    if area.road:
        outlines = Outlines.of(every.xyxy, feet, area.road, searched)
        every = changed(every, **locate(outlines, upright, sure, area.road.camera_height))

    shape = pixels.rotated_shape(area.shape, area.rotation)
    view = View(
        shape,
        searched=searched,
        thumbnail=pixels.rotated(thumbnail_of(area.heat), area.rotation),
        road=area.road,
        distances=() if every.distance is None else tuple(every.distance.tolist()),
        threshold=detector.confidence,
        faint=every[~sure],
        scene_weight=detector.model.scene_weight,
        rotation=area.rotation,
    )
    found = source_boxes(changed(every[sure], view=view), view)
    candidates = pixels.rotated_boxes(described.candidates * to_stored + offset, shape, -area.rotation)
    toned_rows = described.image[:: max(1, len(described.image) // TONED_ROWS)]
    return Findings(found, candidates, toned_rows, perf_counter() - started)


def warn_if_crowded(detector: Detector, found: Detections, source: str) -> None:
    cap = detector.model.pipeline.max_candidates
    if np.count_nonzero(found.confidence >= detector.model.threshold) >= NEAR_CAP * cap:
        warn(
            source,
            f"has about as many people as the {cap} candidates that a frame may have, so some may be missed; "
            "raise --max-candidates (max_candidates in Python)",
        )


@cache
def _keep_freed_buffers() -> None:
    # Freeing one large block teaches glibc to keep a frame's buffers for the next frame, where it would
    # return them to the system and fault them in again (the dynamic thresholds of mallopt(3)).
    np.empty(30 << 20, np.uint8)


def _within(name: str, value: float, least: float, most: float) -> float:
    if not least <= value <= most:
        raise ValueError(f"{name} must be between {least} and {most}, got {value}")
    return float(value)
