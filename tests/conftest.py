import os
import re
from contextlib import ExitStack
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest

import peddet
from peddet.cli import main
from peddet.compute.threads import limited
from peddet.training.synthetic.scenes import Scene


@pytest.fixture(autouse=True, scope="session")
def one_thread():
    with limited():
        yield


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("PEDDET_DATA"):
        pytest.skip("set PEDDET_DATA to the folder of real data")
    return Path(os.environ["PEDDET_DATA"]).resolve()


@pytest.fixture(scope="session")
def repository():
    return Path(__file__).parents[1]


@pytest.fixture(scope="session")
def sample_labels(repository):
    return repository / "sample_data" / "labelled"


@pytest.fixture(scope="session")
def detector():
    return peddet.Detector("accurate")


@pytest.fixture(scope="session")
def scene():
    """A synthetic street with three walkers in plain view."""
    return Scene(1)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    def assert_one_line(self, *words, status=1):
        assert self.status == status
        assert len(self.err.splitlines()) == 1, self.err
        for word in words:
            assert str(word) in self.err


@pytest.fixture
def cli(capfd, tmp_path, monkeypatch):
    """Runs the command in an empty current folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        capfd.readouterr()
        with pytest.raises(SystemExit) as stopped:
            main([str(argument) for argument in arguments])
        out, err = capfd.readouterr()
        # Whether these appear depends on numba's cache, and on the age of OpenCV.
        return Outcome(stopped.value.code or 0, out, re.sub(r"(peddet: compiling|libpng error:) .*\n", "", err))

    return run


@pytest.fixture(scope="session")
def write_video():
    """Writes grey or BGR frames at times in milliseconds; losslessly as FFV1, unless a codec is named."""

    def write(target, images, times=None, *, codec="ffv1", pix_fmt=None, form="matroska", options=None, rotation=0):
        given = "bgr24" if images[0].ndim == 3 else "gray" if images[0].dtype == np.uint8 else "gray16le"
        with ExitStack() as stack:
            file = stack.enter_context(target.open("wb")) if isinstance(target, Path) else target
            container = stack.enter_context(av.open(file, "w", format=form))
            stream = container.add_stream(codec, 25, options or {})
            stream.height, stream.width = images[0].shape[:2]
            stream.pix_fmt = pix_fmt or (given.replace("bgr24", "bgr0") if codec == "ffv1" else "yuv420p")
            stream.codec_context.time_base, stream.thread_count = Fraction(1, 1000), 1
            if rotation:
                stream.set_display_rotation(rotation)
            for index, image in enumerate(images):
                frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(image), format=given)
                frame.pts, frame.time_base = times[index] if times else 40 * index, Fraction(1, 1000)
                container.mux(stream.encode(frame))
            container.mux(stream.encode(None))
        return target

    return write


@pytest.fixture
def mutations(rng):
    """Gives damaged copies of a text file, each with a few of its words or marks replaced."""
    pieces = [*"\0\n\r\"'[]{}<>,;:&*#-./\\ ", "", "", "0", "-1", "1e999", "1e308", "nan", "null", "[]", "9" * 400]

    def mutate(text, count=100):
        for _ in range(count):
            tokens = re.findall(r"[\w.]+|\W", text)
            for place in rng.integers(len(tokens), size=rng.integers(1, 3)):
                tokens[place] = pieces[rng.integers(len(pieces))]
            yield "".join(tokens).encode()

    return mutate
