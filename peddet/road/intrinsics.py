"""A lens's calibration, from the files that ROS, OpenCV, Kalibr and MATLAB write.

Each key is taken out of the camera's section as it is read, so that what remains is what was not understood.
"""

import json
import re
from collections import Counter
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import yaml

from peddet.errors import PeddetError, read_at_most, warn
from peddet.files.text import listed
from peddet.road.camera import Camera, other_size_that_fits

MAX_FILE_BYTES = 4 * 2**20  # OpenCV's sample also stores every corner that it found
SQUARE_PIXELS = 0.001  # the share by which fx and fy may differ and be taken as one
MOST_SKEW = 0.01  # of the focal length, which is left out

# The names under which each thing is stored, in lower case and without underscores.
_MATRIX = ("cameramatrix", "k", "mtx", "intrinsicmatrix", "intrinsics")
_COEFFICIENTS = ("distortioncoefficients", "distortioncoeffs", "distcoeffs", "distcoeff", "distortion", "dist", "d")
_SIZE = ("imagesize", "resolution")
_WIDTH, _HEIGHT = ("imagewidth", "width"), ("imageheight", "height")
_MODELS = {
    **dict.fromkeys(("plumbbob", "rationalpolynomial", "radtan", "none"), "plumb_bob"),
    **dict.fromkeys(("equidistant", "fisheye", "equi"), "fisheye"),
}
_FLAGS = {"0": "plumb_bob", "false": "plumb_bob", "1": "fisheye", "true": "fisheye"}
# These tell how the calibration was made, where the camera is, or what the matrix already says.
_BESIDE_THE_POINT = re.compile(
    "header|(camera)?name|r|p|(rectification|projection)matrix|calibrationtime|n(rof)?frames|flags|(fix)?aspectratio"
    "|board(width|height)|(square|marker)size|.*errors?|rms|ret|[rt]vecs|extrinsicparameters|(image|grid|world)points"
    "|rostopic|camoverlaps|tcncnm1|tcamimu|timeshiftcamimu|focallength|principalpoint|skew|estimate.*|num.*|worldunits"
)
_OF_A_LENS = re.compile(r".*(?:dist(?!ance)|coeff|radial|tangential|fisheye).*|[kp]\d|xi")


def read_intrinsics(path: Path) -> dict[str, Any]:
    """Camera's arguments, all but `height` and `pitch`."""
    content = read_at_most(path, MAX_FILE_BYTES, "is past the limit of 4 MiB", "name a calibration file")
    try:
        section = _camera_section(_parse(content.decode("utf-8-sig")))
        settings = _settings(section)
    except UnicodeDecodeError:
        raise PeddetError(path, "is not UTF-8 text", "name a YAML, JSON or XML file, saved as UTF-8") from None
    except (yaml.YAMLError, ElementTree.ParseError, json.JSONDecodeError, RecursionError) as error:
        cause = f"cannot be read as YAML, JSON or XML ({' '.join(str(error).split())[:120]})"
        raise PeddetError(path, cause, "name the calibration that ROS or OpenCV wrote") from None
    except ValueError as error:
        raise PeddetError(path, str(error), "correct the file, or give --focal-length") from None
    if unread := _unread(section):
        warn(path, f"has keys that are not understood, and were left out: {listed(unread)}")
    return settings


def lens_settings(document: Any) -> dict[str, Any]:
    """The same from the fields of a CameraInfo. A ValueError says what is wrong with them."""
    return _settings(_camera_section(document))


def _parse(text: str) -> Any:
    text = "\n".join(text.splitlines())
    start = text.lstrip()
    if start.startswith("<"):
        return _from_xml(ElementTree.fromstring(start))
    if start.startswith("{"):
        return json.loads(re.sub(r"(?m)^ *//.*", "", start), object_pairs_hook=_mapping)  # OpenCV writes comments
    # OpenCV's "%YAML:1.0" is no valid directive. BaseLoader leaves its tags alone, and builds no objects.
    # `ros2 topic echo` prints one document for each message.
    documents = yaml.load_all(re.sub(r"(?m)^%YAML.*", "", text), _Loader)
    return next(filter(None, documents), None)


class _Loader(yaml.BaseLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        return _mapping(self.construct_pairs(node, deep))


def _mapping(pairs: list[tuple[Any, Any]]) -> dict[str, Any]:
    """Every parser would keep only the last value of a key. OpenCV's XML calls each item of a list "_"."""
    uses = Counter(_word(key) for key, _ in pairs)
    if repeated := [key for key, count in uses.items() if key and count > 1]:
        raise ValueError(f"has {listed(repeated)} more than once")
    return {_word(key): value for key, value in pairs}


def _from_xml(element: ElementTree.Element) -> Any:
    if len(element):
        return _mapping([(child.tag, _from_xml(child)) for child in element])
    return (element.text or "").strip().strip('"')


def _camera_section(document: Any) -> dict[str, Any]:
    """The whole document, with the keys of its only section that has a camera matrix."""
    top = _plain_keys(document)
    if not top.keys().isdisjoint(_MATRIX):
        return top
    cameras = [name for name, section in top.items() if not _plain_keys(section).keys().isdisjoint(_MATRIX)]
    if len(cameras) > 1:
        raise ValueError(f"describes several cameras ({listed(cameras)}), and only one may remain")
    if not cameras:
        raise ValueError("has no camera_matrix")
    section = _plain_keys(top.pop(cameras[0]))
    return top | section


def _settings(section: dict[str, Any]) -> dict[str, Any]:
    from_matlab = "radialdistortion" in section
    # The first pixel's centre is at 1 in MATLAB, at 0 in OpenCV, ROS and Kalibr, and at 0.5 here.
    shift = -0.5 if from_matlab else 0.5
    fx, fy, x, y = _matrix(section)
    x, y = x + shift, y + shift
    size = _size(section)
    if size and from_matlab and (size[0] > size[1]) != (x > y):  # its ImageSize is rows and columns
        size = size[::-1]
    if size and (fitting := other_size_that_fits((x, y), size)):
        raise ValueError(f"says that it is for {size[0]}x{size[1]} frames, but its camera_matrix fits {fitting}")

    # ROS describes the whole sensor, and then the region and the binning that make the frames.
    if region := _region(section):
        x, y, size = x - region[0], y - region[1], region[2:]
    across, down = (max(_whole_number(section.pop(name, 1), name), 1) for name in ("binningx", "binningy"))
    size = (size[0] // across, size[1] // down) if size else None
    fx, fy, x, y = fx / across, fy / down, x / across, y / down

    settings: dict[str, Any] = {"focal_length": fy, "principal_point": (x, y), "size": size, **_distortion(section)}
    if abs(fy / fx - 1) > SQUARE_PIXELS:
        settings["pixel_aspect"] = round(fy / fx, 5)
    Camera(height=1, **settings)
    return settings


def _matrix(section: dict[str, Any]) -> list[float]:
    """fx, fy, cx and cy."""
    may_be_transposed = "intrinsicmatrix" in section  # as by MATLAB before 2022
    matrix = _numbers(_take(section, _MATRIX), "camera_matrix")
    if may_be_transposed and matrix[2::3] == [0, 0, 1]:
        matrix = matrix[0::3] + matrix[1::3] + matrix[2::3]
    if len(matrix) == 9 and matrix[6:] == [0, 0, 1] and abs(matrix[1]) + abs(matrix[3]) <= MOST_SKEW * abs(matrix[0]):
        matrix = [matrix[0], matrix[4], matrix[2], matrix[5]]
    if len(matrix) != 4:
        raise ValueError("has a camera_matrix that is not of the form fx, 0, cx, 0, fy, cy, 0, 0, 1")
    if not (matrix[0] > 0 and matrix[1] > 0):
        raise ValueError("has no focal length, as a camera that was never calibrated")
    return matrix


def _size(section: dict[str, Any]) -> tuple[int, ...] | None:
    sides = _take(section, _SIZE)
    if sides is None:
        sides = [side for side in (_take(section, _WIDTH), _take(section, _HEIGHT)) if side is not None]
    size = tuple(_whole_number(side, "the image's size") for side in _numbers(sides, "the image's size"))
    if size and (len(size) != 2 or 0 in size):
        raise ValueError("has an image size that is not a width and a height")
    return size or None


def _region(section: dict[str, Any]) -> tuple[int, ...] | None:
    """x, y, width and height. All are zero where the whole sensor is read."""
    if "roi" not in section:
        return None
    stored = _plain_keys(section["roi"])
    if not {"width", "height"} <= stored.keys() <= {"xoffset", "yoffset", "width", "height", "dorectify"}:
        return None  # OpenCV's list of that name is the valid part of an undistorted frame
    del section["roi"]
    region = tuple(_whole_number(stored.get(name, 0), "roi") for name in ("xoffset", "yoffset", "width", "height"))
    return region if any(region) else None


def _distortion(section: dict[str, Any]) -> dict[str, Any]:
    model = _model(section)
    if "radialdistortion" in section:
        radial = _numbers(section.pop("radialdistortion"), "RadialDistortion")
        tangential = _numbers(section.pop("tangentialdistortion", [0, 0]), "TangentialDistortion")
        if len(radial) not in (2, 3, 6) or len(tangential) != 2 or model == "fisheye":
            raise ValueError("must have 2, 3 or 6 radial and 2 tangential coefficients, of a lens that is no fisheye")
        coefficients, model = radial[:2] + tangential + (radial[2:] or [0.0]), "plumb_bob"
    else:
        stored = _take(section, _COEFFICIENTS)
        coefficients = [] if stored is None else _numbers(stored, "distortion_coefficients")
    if of_a_lens := list(filter(_OF_A_LENS.fullmatch, _unread(section))):
        raise ValueError(f"has {listed(of_a_lens)} where only distortion_coefficients are expected")
    if any(coefficients[8:]):
        raise ValueError("has thin-prism or tilt coefficients, which are not modelled, or else decimal commas")
    if not model and len(coefficients) == 4 and any(coefficients):
        raise ValueError("has four coefficients, so it needs a distortion_model of fisheye or plumb_bob")
    if model == "fisheye" and not any(coefficients[4:]):
        coefficients = coefficients[:4]
    return {"distortion": tuple(coefficients[:8]) or None, "distortion_model": model or "plumb_bob"}


def _model(section: dict[str, Any]) -> str | None:
    """The model of distortion, which tools state under three names."""
    stated = set()
    # ROS's calibrator 1.14 wrote it as the camera_model.
    if (name := _word(section.pop("cameramodel", "pinhole"))) != "pinhole":
        if name not in _MODELS:
            raise ValueError("has a camera_model other than pinhole")
        stated.add(_MODELS[name])
    if name := _word(section.pop("distortionmodel", None) or ""):
        if name not in _MODELS:
            raise ValueError("has a distortion_model other than plumb_bob, rational_polynomial, equidistant or fisheye")
        stated.add(_MODELS[name])
    if "fisheyemodel" in section:
        if (flag := _word(section.pop("fisheyemodel"))) not in _FLAGS:
            raise ValueError("has a fisheye_model that is neither true nor false")
        stated.add(_FLAGS[flag])
    if len(stated) > 1:
        raise ValueError("calls its lens both a fisheye and not one")
    return stated.pop() if stated else None


def _numbers(value: Any, name: str) -> list[float]:
    """From a list, a list of rows, a string of numbers, or a mapping that has one of those as its data."""
    if isinstance(value, dict):
        value = value.get("data")
    if isinstance(value, str):
        value = value.split()
    try:
        rows = [row if isinstance(row, list) else [row] for row in value[:20]]
        return [float(number) for row in rows for number in row[:20]]
    except (TypeError, ValueError, KeyError, OverflowError):
        raise ValueError(f"has something other than numbers for {name}") from None


def _whole_number(value: Any, name: str) -> int:
    numbers = _numbers([value], name)
    if len(numbers) != 1 or not numbers[0].is_integer() or numbers[0] < 0:
        raise ValueError(f"has something other than whole pixels for {name}")
    return int(numbers[0])


def _take(section: dict[str, Any], names: tuple[str, ...]) -> Any:
    return next((section.pop(name) for name in names if name in section), None)


def _unread(section: dict[str, Any]) -> list[str]:
    return [name for name in section if not _BESIDE_THE_POINT.fullmatch(name)]


def _plain_keys(mapping: Any) -> dict[str, Any]:
    return {_word(key): value for key, value in mapping.items()} if isinstance(mapping, dict) else {}


def _word(value: Any) -> str:
    """In lower case and without separators. A list is never spelled out, as a few aliases can make it vast."""
    return "?" if isinstance(value, list | dict) else re.sub(r"[\s_-]", "", str(value)).lower()
