"""Live sources, on loopback servers and a mock camera."""

import io
import itertools
import json
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import av
import cv2
import numpy as np
import pytest

import peddet
from peddet.sources import live
from peddet.sources.finding import find_sources
from peddet.sources.video import without_secrets

LOW_DELAY = {"codec": "libx264", "form": "mpegts", "options": {"tune": "zerolatency", "g": "5"}}


@pytest.fixture(scope="module")
def images(scene):
    return [scene.image(index) for index in range(25)]


@pytest.fixture(scope="module")
def transport_stream(images, write_video):
    return write_video(io.BytesIO(), images, **LOW_DELAY).getvalue()


@pytest.fixture
def serve(monkeypatch):
    """Serves over HTTP: the nth connection gets the nth body, and then hangs as a stalled camera does."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    bodies, logins, over = [], [], threading.Event()

    class Camera(BaseHTTPRequestHandler):
        def do_GET(self):
            if "Authorization" not in self.headers:
                self.send_response(401)
                self.send_header("WWW-Authenticate", 'Basic realm="camera"')
                return self.end_headers()
            logins.append(self.headers["Authorization"])
            if not bodies:
                return self.send_error(404)
            self.send_response(200)
            body, is_endless = bodies.pop(0)
            if not (is_endless or body.startswith((b"G", b"--"))):  # MPEG-TS and MJPEG have no end
                self.send_header("Content-Length", len(body))
            self.end_headers()
            with suppress(OSError):
                self.wfile.write(body)
                over.wait(30)

        def log_message(self, *details):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Camera) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()

        def start(*contents, endless=False):
            bodies.extend((body, endless) for body in contents)
            return f"http://admin:hunter2@127.0.0.1:{server.server_port}/live?password=hunter2"

        start.logins = logins
        yield start
        over.set()
        server.shutdown()


def test_a_stall_reconnects_and_the_password_stays_private(cli, serve, transport_stream, monkeypatch, caplog):
    monkeypatch.setattr(live, "STALL_SECONDS", 0.5)
    outcome = cli(
        "detect",
        "-m",
        "classic",
        serve(transport_stream, transport_stream),
        "--give-up",
        3,
        "-o",
        "r.jsonl",
        "-o",
        "r.csv",
    )
    everything = [json.loads(line) for line in Path("r.jsonl").read_text().splitlines()]
    lines = [line for line in everything if line.get("health") != "silent"]
    assert outcome.status == 1
    assert everything[-1]["status"] == "fault" and "fell silent" in outcome.err
    assert "reconnecting" in outcome.err and "sent no frame for 3 s" in outcome.err
    assert lines[-1]["frame"] >= 46
    assert f"({lines[-1]['frame'] + 1 - len(lines)} more dropped)" in outcome.err
    assert (np.diff([line["time"] for line in lines]) > 0).all()
    assert serve.logins[0] == "Basic YWRtaW46aHVudGVyMg=="
    assert "hunter2" not in outcome.err + caplog.text + Path("r.jsonl").read_text() + Path("r.csv").read_text()


def test_a_source_that_falls_silent_gives_a_fault_until_it_sends_again(monkeypatch, images):
    sending = threading.Semaphore(1)
    camera = MockCamera(False)
    camera.read = lambda: (sending.acquire(timeout=30), images[0])
    monkeypatch.setattr(cv2, "VideoCapture", camera)
    detector = peddet.Detector("classic", camera=peddet.Camera(height=1.2, focal_length=375))
    with pytest.warns(peddet.PeddetWarning) as notices:
        stream = detector.stream(0, track=True)
        (first, _), (again, silent), (later, _) = itertools.islice(stream, 3)
        sending.release()
        frame, found = next(result for result in stream if result[1].health != "silent")
        stream.close()
    sending.release()
    assert (silent.health, silent.status, len(silent), len(silent.warning)) == ("silent", "fault", 0, 0)
    assert first.index == again.index == 0 and live.SILENT_SECONDS <= again.time < later.time
    assert (frame.index, found.status) == (1, "unchecked")
    assert any("no frame" in str(notice.message) for notice in notices)


class Unseekable:
    def __init__(self):
        self.written = b""

    def write(self, piece):
        self.written += bytes(piece)


@pytest.mark.parametrize(
    ("form", "flags"), [("mp4", "frag_keyframe+empty_moov"), ("mp4", "frag_keyframe"), ("avi", None)]
)
def test_a_live_stream_that_states_a_length_is_no_recording(form, flags, serve, images, monkeypatch):
    monkeypatch.setattr(live, "STALL_SECONDS", 0.5)
    with av.open(file := Unseekable(), "w", format=form, options={"movflags": flags} if flags else {}) as container:
        track = container.add_stream("libx264", 25, LOW_DELAY["options"], width=320, height=256)
        for image in [*images, None]:
            container.mux(track.encode(None if image is None else av.VideoFrame.from_ndarray(image, "gray")))
    (source,) = find_sources(serve(file.written, file.written, endless=True))
    with pytest.warns(peddet.PeddetWarning, match="reconnecting"):
        assert any(frame.index >= 25 for frame in source.frames())


def test_an_address_that_fails_gets_one_line(cli, serve):
    outcome = cli("detect", "-m", "classic", serve())
    outcome.assert_one_line("http://***@127.0.0.1", "404")
    assert "hunter2" not in outcome.err


def test_a_recording_over_http_loses_no_frame(serve, images, write_video, tmp_path):
    (source,) = find_sources(serve(write_video(tmp_path / "a.mkv", images).read_bytes()))
    assert [time.sleep(0.02) or frame.index for frame in source.frames()] == list(range(25))


@pytest.mark.parametrize(
    "address",
    [
        "rtsp://admin:SECRET@cam/a",
        "rtsp://admin:a@b/c:SECRET@cam:554/a",
        "rtsp:/admin:SECRET@cam",
        "rtsp://cam/user=admin&password=SECRET&channel=1",
        "rtsp://cam/user=admin_password=SECRET_channel=1",
        "http://cam/video?loginuse=admin&pwd=a@b&SECRET",
        "srt://cam:9000?passphrase=SECRET",
        "rtsp://admin:SECRET&key=SECRET@cam",
        "rtsp://admin:SECRET?SECRET@cam",
        "https://cam/a?SECRET",
        "https://cam/a;session=SECRET",
        *(f"https://cam/a?x=1&{name}=SECRET" for name in ("api-key", "X-Amz-Signature", "auth.token", "jwt", "q")),
    ],
)
def test_no_spelling_of_a_password_is_shown(address):
    assert "SECRET" not in without_secrets(address)


def test_udp(transport_stream):
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    over = threading.Event()

    def send():
        with socket.socket(type=socket.SOCK_DGRAM) as sender:
            for start in itertools.cycle(range(0, len(transport_stream), 1316)):
                if over.wait(0.005):
                    return
                sender.sendto(transport_stream[start : start + 1316], ("127.0.0.1", port))

    threading.Thread(target=send).start()
    try:
        stream = peddet.Detector("classic").stream(f"udp://127.0.0.1:{port}?localaddr=127.0.0.1")
        assert np.median([len(found) for _, found in itertools.islice(stream, 9)]) == 3
    finally:
        over.set()


@pytest.fixture
def piped(tmp_path, detector):
    detector.warmup()
    command = [sys.executable, "-m", "peddet", "detect", "-", "-o", "r.jsonl", "-o", "r.mp4"]
    with subprocess.Popen(command, cwd=tmp_path, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        yield process
        process.kill()


def test_a_file_through_a_pipe_ends_cleanly(piped, tmp_path, images, write_video):
    piped.communicate(write_video(tmp_path / "a.mkv", images).read_bytes(), timeout=120)
    assert (piped.returncode, len((tmp_path / "r.jsonl").read_text().splitlines())) == (0, 25)


@pytest.mark.skipif(os.name != "posix", reason="sends a signal")
def test_lines_appear_while_a_pipe_is_open_and_ctrl_c_leaves_a_video(piped, tmp_path, transport_stream):
    piped.stdin.write(transport_stream)
    piped.stdin.flush()
    results, deadline = tmp_path / "r.jsonl", time.monotonic() + 120
    while not (results.exists() and results.read_text().count("\n") >= 3) and time.monotonic() < deadline:
        time.sleep(0.05)
    piped.send_signal(signal.SIGINT)
    assert piped.wait(60) == 130
    with av.open(tmp_path / "r.mp4") as container:
        assert len(list(container.decode(video=0))) == len(results.read_text().splitlines()) >= 3


class MockCamera:
    """cv2.VideoCapture on a device that sends 40 frames, and then none."""

    def __init__(self, has_counts):
        self.has_counts, self.settings, self.sent, self.drained = has_counts, {}, 0, threading.Event()

    def __call__(self, device, back_end=None):
        return self

    def isOpened(self):
        return self.sent < 40

    def set(self, key, value):
        self.settings[key] = value

    def get(self, key):
        return self.settings[key] if self.has_counts else cv2.VideoWriter.fourcc(*"YUYV")

    def read(self):
        if self.sent == 40:
            self.drained.set()
            return False, None
        self.sent += 1
        raw = self.settings.get(cv2.CAP_PROP_CONVERT_RGB) == 0
        assert raw == self.has_counts
        return True, np.full((60, 80), self.sent, np.uint16) if raw else np.full((60, 80, 3), self.sent, np.uint8)

    def release(self):
        pass


@pytest.mark.parametrize(("has_counts", "bits"), [(True, 16), (False, 8)])
def test_a_camera_says_what_arrived_and_a_slow_reader_gets_the_newest(detector, monkeypatch, has_counts, bits):
    monkeypatch.setattr(cv2, "VideoCapture", camera := MockCamera(has_counts))
    with pytest.warns(peddet.PeddetWarning) as notices:
        stream = detector.stream(0)
        first, _ = next(stream)
        camera.drained.wait(30)
        newest = first if first.index == 39 else next(stream)[0]
        stream.close()
    assert str(notices[0].message) == f"camera 0: was asked for 16 bits, and sends 80x60 at {bits} bits"
    assert (newest.index, newest.image[0, 0], newest.image.ndim) == (39, 40, 2)


@pytest.mark.parametrize("platform", ["linux", "win32"])
@pytest.mark.parametrize("shape", [(1, -1), (60, 160), (60, 80, 2)])
def test_y16_that_arrives_as_bytes(monkeypatch, platform, shape):
    counts, opened = np.arange(7000, 11800, dtype="<u2").reshape(60, 80), []
    camera = MockCamera(True)
    camera.settings = {cv2.CAP_PROP_FRAME_WIDTH: 80.0, cv2.CAP_PROP_FRAME_HEIGHT: 60.0}
    camera.read = lambda: (True, counts.view(np.uint8).reshape(shape))
    monkeypatch.setattr(cv2, "VideoCapture", lambda *arguments: opened.append(arguments) or camera)
    monkeypatch.setattr(live, "sys", SimpleNamespace(platform=platform))
    frame = next(find_sources(0)[0].frames())
    np.testing.assert_array_equal(frame.image, counts, strict=True)
    assert opened == [(0, cv2.CAP_DSHOW) if platform == "win32" else (0, cv2.CAP_V4L2)]


def test_on_macos_the_camera_is_first_opened_in_the_caller_s_thread(monkeypatch):
    camera, threads = MockCamera(False), []
    monkeypatch.setattr(cv2, "VideoCapture", lambda device: threads.append(threading.current_thread()) or camera)
    monkeypatch.setattr(live, "sys", SimpleNamespace(platform="darwin"))
    next(find_sources(0)[0].frames())
    assert (threads[0], camera.settings) == (threading.current_thread(), {})


def test_mjpeg_over_http_is_timed_by_its_arrival(serve, images, monkeypatch):
    jpeg = cv2.imencode(".jpg", images[0])[1].tobytes()
    part = b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%s\r\n" % (len(jpeg), jpeg)
    stamps, tick = [], live._Clock.tick
    monkeypatch.setattr(
        live._Clock, "tick", lambda clock, stamp, **more: stamps.append(stamp) or tick(clock, stamp, **more)
    )
    next(find_sources(serve(30 * part))[0].frames())
    assert set(stamps) == {None}


def test_a_camera_that_is_not_there(cli, monkeypatch):
    monkeypatch.setattr(cv2, "VideoCapture", camera := MockCamera(False))
    camera.sent = 40
    cli("detect", "3").assert_one_line("camera 3", "cannot be opened")
