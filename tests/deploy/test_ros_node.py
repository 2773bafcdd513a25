"""The node on a stand-in for rclpy. Every message crosses it serialised, as it would cross a network."""

import array
import signal
import sys
from collections import defaultdict, deque
from functools import partial
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

pytest.importorskip("rosbags")

import time

from rosbags.interfaces import Nodetype

import peddet
from peddet.deploy import ros_node
from peddet.output.ros_messages import typestore
from peddet.streaming.motion import Motion, Vehicle

STORE = typestore()
EPOCH = 1_700_000_000
CAMERA = "height = 1.48\nfocal_length = 375\nprincipal_point = [160, 96]"
MATRIX = np.array([375.0, 0, 159.5, 0, 375, 95.5, 0, 0, 1])  # ROS puts the first pixel's centre at 0


def new(kind, **given):
    """A message whose other fields are zero or empty."""

    def blank(node, details):
        if node == Nodetype.NAME:
            return new(details)
        if node == Nodetype.BASE:
            return "" if details[0] == "string" else 0
        return np.zeros(details[1])

    return STORE.types[kind](**{name: blank(*field) for name, field in STORE.fielddefs[kind][1]} | given)


def check_as_rclpy_does(message):
    """It takes Python's own numbers only, each of the declared kind."""
    for name, (node, details) in STORE.fielddefs[message.__msgtype__][1]:
        value = getattr(message, name)
        if node == Nodetype.BASE:
            assert type(value) is {"string": str, "bool": bool, "float64": float}.get(details[0], int), name
        elif node == Nodetype.NAME:
            check_as_rclpy_does(value)
        elif isinstance(value, list):
            for item in value:
                check_as_rclpy_does(item)


class Graph:
    """Delivers one message or calls one function at each spin, and presses Ctrl-C after the last."""

    def __init__(self):
        self.waiting = deque()
        self.subscriptions = {}
        self.heard = defaultdict(list)
        self.viewers = 0
        self.offers = ["best effort"]  # the reliability of each publisher of images
        self.is_up = False

    def send(self, topic, message):
        self.waiting.append((topic, message.__msgtype__, STORE.serialize_cdr(message, message.__msgtype__)))

    def send_frames(self, images, topic="/thermal/image_raw", first=0):
        for k, image in enumerate(images, first):
            stamp = new("builtin_interfaces/msg/Time", sec=EPOCH, nanosec=k * 40_000_000)
            header = new("std_msgs/msg/Header", stamp=stamp, frame_id="thermal_optical")
            layout = {"height": 256, "width": 320, "encoding": "mono16", "is_bigendian": 1, "step": 640}
            data = image.astype(">u2").view(np.uint8).ravel()
            self.send(topic, new("sensor_msgs/msg/Image", header=header, data=data, **layout))

    def init(self, *, args, signal_handler_options):
        self.arguments, self.is_up = args, True

    def try_shutdown(self):
        self.is_up = False

    def resolve_topic_name(self, topic):
        if " " in topic:
            raise RuntimeError("failed to resolve name:\ntopic name is invalid")
        return "/" + topic.replace("~", "peddet").lstrip("/")

    def get_topic_names_and_types(self):
        return [("/boson/image", ["sensor_msgs/msg/Image"]), ("/odom", ["nav_msgs/msg/Odometry"])]

    def create_subscription(self, kind, topic, callback, quality):
        assert quality.depth == 1
        key = self.resolve_topic_name(topic), kind.__msgtype__
        assert key not in self.subscriptions
        self.subscriptions[key] = SimpleNamespace(key=key, callback=callback, reliability=quality.reliability)
        return self.subscriptions[key]

    def destroy_subscription(self, subscription):
        del self.subscriptions[subscription.key]

    def get_publishers_info_by_topic(self, topic):
        return [SimpleNamespace(qos_profile=SimpleNamespace(reliability=offer)) for offer in self.offers]

    def get_name(self):
        return "peddet"

    def get_clock(self):
        now = SimpleNamespace(to_msg=lambda: new("builtin_interfaces/msg/Time", sec=EPOCH))
        return SimpleNamespace(now=lambda: now)

    def create_publisher(self, kind, topic, depth):
        def publish(message):
            assert isinstance(message, kind)
            check_as_rclpy_does(message)
            if hasattr(message, "encoding"):
                assert isinstance(message.data, array.array)
                message.data = np.frombuffer(message.data, np.uint8)
            sent = STORE.serialize_cdr(message, kind.__msgtype__)
            self.heard[self.resolve_topic_name(topic)].append(STORE.deserialize_cdr(sent, kind.__msgtype__))

        return SimpleNamespace(publish=publish, get_subscription_count=lambda: self.viewers)

    def spin_once(self, timeout_sec):
        if not self.waiting:
            signal.raise_signal(signal.SIGINT)
            return
        event = self.waiting.popleft()
        if callable(event):
            event()
            return
        topic, kind, content = event
        if (topic, kind) in self.subscriptions:
            self.subscriptions[topic, kind].callback(STORE.deserialize_cdr(content, kind))

    def add_node(self, node):
        pass

    def destroy_node(self):
        pass


@pytest.fixture
def graph(monkeypatch):
    graph = Graph()
    policies = SimpleNamespace(BEST_EFFORT="best effort", RELIABLE="reliable")
    modules = {
        "rclpy": SimpleNamespace(init=graph.init, try_shutdown=graph.try_shutdown, create_node=lambda name: graph),
        "rclpy.executors": SimpleNamespace(SingleThreadedExecutor=lambda: graph),
        "rclpy.signals": SimpleNamespace(SignalHandlerOptions=SimpleNamespace(NO=0)),
        "rclpy.qos": SimpleNamespace(QoSProfile=SimpleNamespace, ReliabilityPolicy=policies),
    }
    for name, kind in STORE.types.items():
        package, _, short = name.split("/")
        setattr(modules.setdefault(f"{package}.msg", SimpleNamespace()), short, kind)
    for name, module in modules.items():
        monkeypatch.setitem(sys.modules, name, module)
    return graph


@pytest.fixture(scope="module")
def street(scene):
    return [scene.image(k).astype(np.uint16) * 9 + 7000 for k in range(6)]


@pytest.fixture
def node(cli, tmp_path):
    (tmp_path / "car.toml").write_text(CAMERA)
    (tmp_path / "rough.toml").write_text("height = 1.48\nfield_of_view = 60")
    return lambda *options, topic="thermal/image_raw": cli("ros", "--topic", topic, *options)


def positions(message):
    points = [person.results[0].pose.pose.position for person in message.detections]
    return np.array([(point.x, point.y, point.z) for point in points])


def distances(message):
    return positions(message)[:, 2].tolist()


def healths(graph):
    return [message.status[0].values[0].value for message in graph.heard["/diagnostics"]]


@pytest.fixture
def clock(monkeypatch):
    """The time that /diagnostics goes by, which stands still unless a test moves it."""
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr(ros_node, "time", SimpleNamespace(**vars(time) | {"monotonic": lambda: clock.now}))
    return clock


def test_each_image_is_answered_with_the_library_s_people_under_its_own_header(graph, node, street, detector):
    graph.send_frames(street[:2])
    outcome = node("--", "--ros-args", "-r", "odom:=/wheels")
    assert (outcome.status, outcome.err) == (0, "2 frames, 6 detections\n")
    assert (graph.arguments[1:], graph.is_up) == (["--ros-args", "-r", "odom:=/wheels"], False)
    assert set(graph.heard) == {"/peddet/detections", "/diagnostics"}
    for k, message in enumerate(graph.heard["/peddet/detections"]):
        stamp, found = message.header.stamp, detector(street[k])
        assert (stamp.sec, stamp.nanosec, message.header.frame_id) == (EPOCH, k * 40_000_000, "thermal_optical")
        assert [person.results[0].hypothesis.score for person in message.detections] == found.confidence.tolist()
        tops = [person.bbox.center.position.y - person.bbox.size_y / 2 for person in message.detections]
        assert tops == pytest.approx(found.xyxy[:, 1])


@pytest.mark.parametrize(
    ("given", "for_ros"),
    [
        ("--track --ros-args", "--ros-args"),  # the least that a launch file's Node appends
        (
            "--track --ros-args -r __node:=front --params-file p.yaml",
            "--ros-args -r __node:=front --params-file p.yaml",
        ),
        ("--ros-args -r a:=b -- --track --ros-args -p c:=1", "--ros-args -r a:=b --ros-args -p c:=1"),
        ("--track -- --ros-args -r a:=b --ros-args", "--ros-args -r a:=b --ros-args"),
    ],
)
def test_ros_s_arguments_are_told_from_the_command_s_own(graph, node, street, given, for_ros):
    graph.send_frames(street[:4])
    assert node(*given.split()).status == 0
    assert graph.arguments[1:] == for_ros.split()
    assert sorted(person.id for person in graph.heard["/peddet/detections"][-1].detections) == ["1", "2", "3"]


def test_the_subscription_is_reliable_while_every_driver_is(graph, node):
    asked = []

    def change_to(offers):
        asked.append(graph.subscriptions["/thermal/image_raw", "sensor_msgs/msg/Image"].reliability)
        graph.offers = offers

    graph.offers = []
    drivers = (["reliable"], [], ["best effort"], ["reliable"], ["reliable", "best effort"], [])
    graph.waiting.extend(partial(change_to, offers) for offers in drivers)
    node()
    assert asked == ["best effort", "reliable", "best effort", "best effort", "reliable", "best effort"]


def test_a_pose_projects_onto_the_person_s_feet_through_a_pitched_camera(graph, node, street, tmp_path):
    (tmp_path / "pitched.toml").write_text("height = 1.48\nfocal_length = 375\nhorizon = 96")  # 4.9 degrees down
    graph.send_frames(street[:1])
    node("--camera", "pitched.toml")
    (message,) = graph.heard["/peddet/detections"]
    x, y, z = positions(message).T
    drawn = [person.bbox for person in message.detections]
    assert len(drawn) == 3
    assert 160 + 375 * x / z == pytest.approx([box.center.position.x for box in drawn], abs=0.01)
    assert 128 + 375 * y / z == pytest.approx([box.center.position.y + box.size_y / 2 for box in drawn], abs=5)
    assert y * 375 + z * 32 == pytest.approx(1.48 * np.hypot(375, 32))  # on the road's plane


def test_diagnostics_tell_of_a_camera_that_falls_silent_and_returns(graph, node, street, clock):
    def wait(*times):
        graph.waiting.extend(partial(setattr, clock, "now", time) for time in times)

    wait(0.0)
    graph.send_frames(street[:2])
    wait(0.5, 1.1, 1.5, 2.2)
    graph.send_frames(street[2:3], first=2)
    node()
    assert healths(graph) == ["silent", "ok", "silent", "silent", "ok"]
    statuses = [message.status[0] for message in graph.heard["/diagnostics"]]
    assert [status.level for status in statuses] == [2, 0, 2, 2, 0]
    assert (statuses[0].name, statuses[0].hardware_id) == ("peddet: camera", "/thermal/image_raw")


def test_the_annotated_image_is_drawn_for_a_subscriber(graph, node, street):
    graph.viewers = 1
    graph.send_frames(street[:1])
    node()
    (image,) = graph.heard["/peddet/image"]
    picture = image.data.reshape(image.height, image.step).reshape(image.height, image.width, 3)
    assert (image.encoding, image.header.frame_id) == ("bgr8", "thermal_optical")
    assert (picture[..., 1] > picture[..., 2].astype(int) + 100).sum() > 500  # the green boxes


def test_a_compressed_topic_is_known_by_its_name(graph, cli, street):
    for content in (cv2.imencode(".png", street[0])[1], np.zeros(9, np.uint8), np.zeros(9, np.uint8)):
        graph.send("/boson/compressed", new("sensor_msgs/msg/CompressedImage", format="png", data=content.ravel()))
    outcome = cli("ros", "--topic", "/boson/compressed")
    assert [len(message.detections) for message in graph.heard["/peddet/detections"]] == [3]
    assert outcome.err.count("such images are skipped") == 1


@pytest.mark.parametrize("topic", ["image_raw", "image_rect"])
def test_camera_info_replaces_the_file_s_lens(topic, graph, node, street, tmp_path):
    exact = {"k": MATRIX, "d": np.zeros(5)}
    if topic == "image_rect":
        exact = {"k": 2 * MATRIX, "d": np.ones(5), "p": np.insert(MATRIX, [3, 6, 9], 0)}
    shared = {"width": 320, "height": 256, "distortion_model": "plumb_bob"}
    for lens in ({}, exact, exact):  # first as a driver without a calibration sends it
        graph.send("/thermal/camera_info", new("sensor_msgs/msg/CameraInfo", **shared, **lens))
        graph.send_frames(street[:1], f"/thermal/{topic}")
    outcome = node("--camera", "rough.toml", topic=f"/thermal/{topic}")
    before, after, _ = graph.heard["/peddet/detections"]
    rough, true = (peddet.Detector(camera=tmp_path / name)(street[0]) for name in ("rough.toml", "car.toml"))
    assert distances(before) == pytest.approx(rough.distance, nan_ok=True)
    assert distances(after) == pytest.approx(true.distance)
    assert len(true) == 3
    assert outcome.err.count("the lens stays as it was") == outcome.err.count("focal length of 375 px") == 1


def test_camera_info_may_describe_a_binned_region_of_the_sensor(graph, node, street, tmp_path):
    region = new("sensor_msgs/msg/RegionOfInterest", x_offset=320, y_offset=320, width=640, height=512)
    sensor = {"width": 1280, "height": 1024, "k": np.array([750.0, 0, 639.5, 0, 750, 511.5, 0, 0, 1]), "d": np.zeros(5)}
    info = new("sensor_msgs/msg/CameraInfo", **sensor, roi=region, binning_x=2, binning_y=2)
    graph.send("/thermal/camera_info", info)
    graph.send_frames(street[:1])
    node("--camera", "rough.toml")
    true = peddet.Detector(camera=tmp_path / "car.toml")(street[0])
    assert len(true) == 3 and distances(graph.heard["/peddet/detections"][0]) == pytest.approx(true.distance)


def test_a_published_speed_overrides_the_flag_while_it_is_fresh(graph, node, street, monkeypatch):
    def twist(speed, yaw_rate):
        linear, angular = new("geometry_msgs/msg/Vector3", x=speed), new("geometry_msgs/msg/Vector3", z=yaw_rate)
        return new("geometry_msgs/msg/Twist", linear=linear, angular=angular)

    def see(self, stamp, tick, measured, verdict):
        told.append((tick.time, *real_see(self, stamp, tick, measured, verdict)[:2]))
        monkeypatch.setattr(ros_node, "MOTION_SECONDS", 60 if len(told) < 4 else -1)
        return Vehicle(*told[-1][1:])

    told, real_see = [], Motion.see
    monkeypatch.setattr(Motion, "see", see)
    odometry = new("nav_msgs/msg/Odometry", twist=new("geometry_msgs/msg/TwistWithCovariance", twist=twist(8, 0.25)))
    stamped = [new("geometry_msgs/msg/TwistStamped", twist=twist(speed, 0)) for speed in (9, np.nan)]
    graph.send_frames(street[:1])
    for k, message in enumerate([odometry, *stamped], 1):
        graph.send("/odom" if message is odometry else "/twist", message)
        graph.send_frames([street[k]], first=k)
    graph.send_frames([street[4]], first=4)
    node("--camera", "car.toml", "--warn", "--speed", "5")
    assert told == [(0, 5, None), (0.04, 8, 0.25), (0.08, 9, 0), (0.12, 9, 0), (0.16, 5, None)]
    assert len(graph.heard["/peddet/warning"]) == 1 + 5  # the first is for the wait before any image
    assert sorted(person.id for person in graph.heard["/peddet/detections"][-1].detections) == ["1", "2", "3"]


def test_a_camera_that_falls_silent_is_a_fault_on_the_warning_topic(graph, node, street, clock):
    graph.send_frames(street[:2])
    graph.waiting.extend(partial(setattr, clock, "now", time) for time in (0.5, 0.9))
    node("--camera", "car.toml", "--warn", "--speed", "0")
    assert [message.data for message in graph.heard["/peddet/warning"]][-2:] == [False, True]
    assert [message.data for message in graph.heard["/peddet/status"]][-2:] == ["unchecked", "fault"]


def test_a_stuck_camera_is_no_all_clear(graph, node, street, clock):
    graph.send_frames(street[:1] * 60)
    node("--camera", "car.toml", "--warn", "--speed", "0")
    warnings = [message.data for message in graph.heard["/peddet/warning"]]
    assert (warnings[10], warnings[-1]) == (False, True)
    assert healths(graph) == ["silent", "ok", "frozen"]


def test_a_silent_topic_draws_one_notice_with_the_topics_that_there_are(graph, node, street, monkeypatch):
    monkeypatch.setattr(ros_node, "QUIET_SECONDS", -1)
    graph.send_frames(street[:3], "/boson/image")
    assert node().err.count("--topic could also be /boson/image\n") == 1


def test_what_ros_refuses_is_one_line(graph, cli):
    cli("ros", "--topic", "two words").assert_one_line("topic name is invalid", "--topic", status=2)
    assert not graph.is_up


def test_a_missing_part_of_ros_is_one_line_with_its_command(graph, cli, monkeypatch):
    monkeypatch.setenv("ROS_DISTRO", "jazzy")
    monkeypatch.setitem(sys.modules, "vision_msgs.msg", None)
    cli("ros").assert_one_line("sudo apt install ros-jazzy-vision-msgs", status=2)
    monkeypatch.setitem(sys.modules, "rclpy.executors", None)
    cli("ros").assert_one_line("source /opt/ros/jazzy/setup.bash", status=2)
