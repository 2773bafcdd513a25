"""`peddet ros` in a process of its own, on a real ROS 2. Source one that has vision_msgs to run this."""

import array
import signal
import subprocess
import sys
import time
from collections import defaultdict

import numpy as np
import pytest

import peddet

rclpy = pytest.importorskip("rclpy")
vision = pytest.importorskip("vision_msgs.msg")

from diagnostic_msgs.msg import DiagnosticArray  # noqa: E402
from nav_msgs.msg import Odometry  # noqa: E402
from rclpy.qos import QoSProfile, qos_profile_sensor_data  # noqa: E402
from sensor_msgs.msg import CameraInfo, Image  # noqa: E402
from std_msgs.msg import Bool  # noqa: E402

PATIENCE = 300  # seconds, in which the node may have to compile
COMMAND = [sys.executable, "-m", "peddet", "ros", "-m", "classic"]


@pytest.fixture(autouse=True)
def this_machine_only(monkeypatch, tmp_path):
    monkeypatch.setenv("ROS_LOCALHOST_ONLY", "1")  # for Humble
    monkeypatch.setenv("ROS_AUTOMATIC_DISCOVERY_RANGE", "LOCALHOST")
    monkeypatch.setenv("ROS_DOMAIN_ID", "87")
    monkeypatch.setenv("ROS_LOG_DIR", str(tmp_path))
    monkeypatch.delenv("ROS_STATIC_PEERS", raising=False)


class Car:
    """Publishes best effort, as a thermal camera's driver does, and keeps what the node answers."""

    def __init__(self):
        self.node = rclpy.create_node("car")
        self.heard = defaultdict(list)
        sent = {"/thermal/image_raw": Image, "/thermal/camera_info": CameraInfo, "/wheels": Odometry}
        self.publishers = {
            kind: self.node.create_publisher(kind, topic, qos_profile_sensor_data) for topic, kind in sent.items()
        }
        for name, kind in {"detections": vision.Detection2DArray, "image": Image, "warning": Bool}.items():
            self.node.create_subscription(kind, f"/peddet/{name}", self.heard[name].append, 10)

    def drive(self, images, until):
        deadline, index, listened = time.monotonic() + PATIENCE, 0, 0
        while not until():
            assert time.monotonic() < deadline
            image = Image(height=256, width=320, encoding="mono16", step=640)
            image.data = array.array("B", images[index % len(images)].astype("<u2").tobytes())
            image.header.frame_id = "thermal_optical"
            image.header.stamp.sec, image.header.stamp.nanosec = divmod(index * 40_000_000, 10**9)
            lens = CameraInfo(width=320, height=256, k=[375.0, 0.0, 160.0, 0.0, 375.0, 96.0, 0.0, 0.0, 1.0])
            # Tracks that began under the rough lens would take a while to forget it.
            listened = listened + 1 if self.publishers[CameraInfo].get_subscription_count() else 0
            for message in (lens, Odometry(), image) if listened > 5 else (lens,):
                self.publishers[type(message)].publish(message)
            for _ in range(4):
                rclpy.spin_once(self.node, timeout_sec=0.05)
            index += 1


@pytest.fixture
def car():
    rclpy.init()
    yield Car()
    rclpy.shutdown()


def test_a_best_effort_camera_is_answered_with_people_metres_and_a_picture(car, scene, tmp_path):
    (tmp_path / "rough.toml").write_text("height = 1.48\nfield_of_view = 60")
    images = [scene.image(k).astype(np.uint16) * 9 + 7000 for k in (0, 1, 2, 1)]
    options = ["--topic", "/thermal/image_raw", "--camera", tmp_path / "rough.toml", "--warn"]
    remapping = ["--", "--ros-args", "-r", "odom:=/wheels"]
    with subprocess.Popen([*COMMAND, *options, *remapping], stderr=subprocess.PIPE, text=True) as node:
        try:
            car.drive(images, lambda: node.poll() is not None or min(map(len, car.heard.values())) >= 20)
            listens_to_the_wheels = car.publishers[Odometry].get_subscription_count() == 1
        finally:
            node.send_signal(signal.SIGINT)
        said = node.communicate()[1]
    assert node.returncode == 0, said
    assert "focal length of 375 px" in said and listens_to_the_wheels

    answer, picture = car.heard["detections"][-1], car.heard["image"][-1]
    camera = peddet.Camera(height=1.48, focal_length=375, principal_point=(160, 96))
    expected = peddet.Detector("classic", camera=camera)(images[1])
    distances = [person.results[0].pose.pose.position.z for person in answer.detections]
    assert len(expected) == 3 and sorted(distances) == pytest.approx(sorted(expected.distance), rel=0.1)
    assert len({person.id for person in answer.detections}) == 3
    assert answer.header.frame_id == "thermal_optical" and answer.header.stamp.nanosec % 40_000_000 == 0
    assert (picture.encoding, len(picture.data)) == ("bgr8", 3 * picture.height * picture.width)
    assert car.heard["warning"][-1].data is False


def frames(scene, zoom):
    """A hundred in 16 bits. At a zoom of 2 they are 640x512, of which Fast DDS loses most at best effort."""
    counts, rng = np.kron(scene.image(0), np.ones((zoom, zoom), "<u2")) * 9 + 7000, np.random.default_rng(0)
    for index in range(100):
        image = Image(height=256 * zoom, width=320 * zoom, encoding="mono16", step=640 * zoom)
        image.data = array.array("B", (counts + rng.integers(0, 20, counts.shape)).astype("<u2").tobytes())
        image.header.stamp.sec, image.header.stamp.nanosec = divmod(10**9 + index * 100_000_000, 10**9)
        yield image


def test_a_launched_node_hears_a_reliable_driver_then_its_silence_then_a_best_effort_one(car, scene):
    answers, reports = [], []
    car.node.create_subscription(vision.Detection2DArray, "/front/detections", answers.append, 200)
    car.node.create_subscription(DiagnosticArray, "/diagnostics", reports.append, 200)

    def spin(until, seconds):
        deadline = time.monotonic() + seconds
        while not until() and time.monotonic() < deadline:
            rclpy.spin_once(car.node, timeout_sec=0.01)
        return until()

    def is_reported(health):
        return bool(reports) and reports[-1].status[0].values[0].value == health

    def answered(quality, zoom):
        """Each frame follows the last one's answer, so that a slow machine drops none."""
        driver = car.node.create_publisher(Image, "/boson", quality)
        assert spin(driver.get_subscription_count, PATIENCE)
        answers.clear()
        for image in frames(scene, zoom):
            driver.publish(image)
            spin(lambda sent=image: answers and answers[-1].header.stamp == sent.header.stamp, 0.3)
        car.node.destroy_publisher(driver)
        return len(answers)

    as_launched = ["--ros-args", "-r", "__node:=front", "-r", "image_raw:=/boson"]
    with subprocess.Popen([*COMMAND, *as_launched]) as node:
        try:
            assert spin(lambda: is_reported("silent"), PATIENCE)
            assert answered(QoSProfile(depth=10), zoom=2) >= 95
            assert is_reported("ok") and reports[-1].status[0].name == "front: camera"
            assert spin(lambda: is_reported("silent"), 10)
            assert answered(qos_profile_sensor_data, zoom=1) >= 90
        finally:
            node.send_signal(signal.SIGINT)
    assert node.returncode == 0


@pytest.mark.parametrize("arguments", [["--topic", "two words"], ["--ros-args", "--no-such-flag"]])
def test_what_ros_refuses_ends_the_node_without_a_traceback(arguments):
    done = subprocess.run([*COMMAND, *arguments], capture_output=True, text=True, timeout=PATIENCE)
    assert done.returncode == 2 and "Traceback" not in done.stderr
    assert "ROS did not start the node" in done.stderr.splitlines()[-1]
