"""The one front door, for the library and the command line alike."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from os import PathLike, fspath

import numpy as np

from peddet import boxes
from peddet.detection import storage
from peddet.detection.detections import Detections
from peddet.detection.features.foot_row import foot_rows
from peddet.detection.finder import Finder
from peddet.detection.model import Model
from peddet.detection.pipeline import CANDIDATE_RANGE, HEIGHT_RANGE
from peddet.errors import warn
from peddet.road.camera import Camera
from peddet.sources.finding import find_sources
from peddet.sources.heat import colours, counts
from peddet.sources.heat.pixels import Crop
from peddet.sources.heat.reader import HeatReader
from peddet.sources.source import ArrayItem, Arrays, Frame, Listener, Source, checked_array
from peddet.streaming.checks import Crowding
from peddet.streaming.following import Tracking
from peddet.streaming.stream import Settings, Stream
from peddet.streaming.timing import check_replay

_NO_REGIONS = np.empty((0, 4))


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

    Raises:
        PeddetError: the model or camera file is missing, damaged or from a newer peddet.
        ValueError: a setting is out of range.

    Example:
        >>> import peddet
        >>> peddet.Detector("classic", confidence=0.5)
        Detector(model='classic', confidence=0.5, min_height=28, max_candidates=40)
    """

    _exclude: tuple[Crop, ...] = ()  # also of an earlier release's pickle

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
    ) -> None:
        if isinstance(model, Model):
            self._name = model.pipeline.name
        else:
            self._name = fspath(model)
            model = storage.load_model(model)
        pipeline = model.pipeline
        if min_height is not None:
            pipeline = replace(
                pipeline, min_height=_within("min_height", min_height, *HEIGHT_RANGE), small_frame_share=1
            )
        if max_candidates is not None:
            limit = int(_within("max_candidates", max_candidates, *CANDIDATE_RANGE))
            pipeline = replace(pipeline, max_candidates=limit)
        self._model = replace(model, pipeline=pipeline)
        self._confidence = model.threshold if confidence is None else _within("confidence", confidence, 0, 1)
        self._camera = camera if camera is None or isinstance(camera, Camera) else Camera.load(camera)
        self._camera_name = "the camera" if isinstance(camera, Camera | None) else fspath(camera)
        self._palette = None if palette is None else colours.checked_palette(palette)
        self._crop = None if crop is None else Crop.checked(crop)
        self._exclude = tuple(
            Crop.checked(np.atleast_1d(region).tolist(), "each region to exclude") for region in exclude
        )

    def __repr__(self) -> str:
        pipeline = self._model.pipeline
        settings = [f"model={self._name!r}", f"confidence={self._confidence:.3g}"]
        settings += [f"min_height={pipeline.min_height:g}", f"max_candidates={pipeline.max_candidates}"]
        optional: dict[str, object] = {
            "camera": self._camera,
            "palette": self._palette,
            "crop": self._crop and tuple(self._crop),
        }
        optional["exclude"] = list(map(tuple, self._exclude)) or None
        settings += [f"{name}={value!r}" for name, value in optional.items() if value is not None]
        return f"Detector({', '.join(settings)})"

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
        finder, notify = finder_of(self), partial(warn, "the frame")
        frame = counts.single_frame(checked_array(frame), notify)
        found, candidates, _ = finder.find(finder.view(frame, HeatReader(self._palette), notify))
        Crowding(finder, notify).check(found)
        return found, candidates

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
        if isinstance(source, str | int | PathLike):
            sources: list[Source] = find_sources(source, topic=topic)
        else:
            sources = [Arrays(source)]
        log = None if motion is None else fspath(motion)
        check_replay(sources, fps, log)
        settings = Settings(Tracking() if track else None, scene=scene, motion_log=log, fps=fps)
        streams = (Stream(finder_of(self), part, Listener(), settings) for part in sources)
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
        if self._camera:
            foot_rows(np.zeros((2, 2), np.float32), np.empty((0, 4)))
        for palette in colours.known_palettes():
            if palette.name == self._palette:
                palette.heat(palette.colours[None])


def finder_of(detector: Detector) -> Finder:
    """What peddet's own commands run. It is no method, so that it stays out of the public interface."""
    camera = detector._camera, detector._camera_name
    excluded = boxes.from_xywh(np.array(detector._exclude)) if detector._exclude else _NO_REGIONS
    return Finder(detector._model, detector._confidence, *camera, detector._palette, detector._crop, excluded)


def _within(name: str, value: float, least: float, most: float) -> float:
    if not least <= value <= most:
        raise ValueError(f"{name} must be between {least} and {most}, got {value}")
    return float(value)
