import os
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest

import peddet
from peddet.cli import main
from peddet.threads import limited
from peddet.training.synthetic import Scene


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
    return peddet.Detector()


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
        return Outcome(stopped.value.code or 0, *capfd.readouterr())

    return run


@pytest.fixture(scope="session")
def write_lossless():
    """Writes grey frames of 8 or 16 bits as FFV1, at times in milliseconds."""

    def write(path, images, times=None):
        with path.open("wb") as file, av.open(file, "w", format="matroska") as container:
            stream = container.add_stream("ffv1", 25)
            stream.height, stream.width = images[0].shape
            stream.pix_fmt = "gray" if images[0].dtype == np.uint8 else "gray16le"
            stream.codec_context.time_base = Fraction(1, 1000)
            for index, image in enumerate(images):
                frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(image), format=stream.pix_fmt)
                frame.pts, frame.time_base = times[index] if times else 40 * index, Fraction(1, 1000)
                container.mux(stream.encode(frame))
            container.mux(stream.encode(None))
        return path

    return write
