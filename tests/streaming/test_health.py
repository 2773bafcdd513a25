"""Frozen and blind pictures and failing clocks, on synthetic footage."""

import io
import pickle

import av
import cv2
import numpy as np
import pytest

import peddet
from peddet.detection.detections import View, thumbnail_of
from peddet.output import drawing
from peddet.streaming.clock import Clock, Stamp
from peddet.streaming.health import HealthCheck
from peddet.streaming.motion import Vehicle
from peddet.training.synthetic.drives import ordinary_drive

RATE = 10
CAMERA = peddet.Camera(height=1.2, focal_length=375, pitch=1.0, size=(320, 256))
NOBODY = peddet.Detections([], [])
CONSTANT_RATE = {"b": "100k", "maxrate": "100k", "bufsize": "50k", "tune": "zerolatency"}
CODECS = {
    "lossless": ("ffv1", {}),
    "key frames": ("libx264", {"preset": "veryfast", "g": "7"}),
    "constant rate": ("libx264", {"preset": "veryfast", "g": "7", **CONSTANT_RATE}),
    "mpeg4": ("mpeg4", {"b": "400k", "g": "12"}),
}


@pytest.fixture(scope="module")
def walk(scene):
    return [scene.image(3 * k) for k in range(12)]


@pytest.fixture
def through(write_video):
    def through(codec, images):
        name, options = CODECS[codec]
        times = [k * 1000 // RATE for k in range(len(images))]
        file = write_video(io.BytesIO(), images, times, codec=name, options=dict(options))
        with av.open(io.BytesIO(file.getvalue())) as video:
            return [frame.to_ndarray(format="gray") for frame in video.decode(video=0)]

    return through


def healths(images, speed=None, from_frame=0):
    """The vehicle stands until `from_frame`."""
    clock, check, states = Clock(), HealthCheck(tracks=False), []
    for k, image in enumerate(images):
        tick = clock.see(Stamp("clip", k, k / RATE), image.shape)
        road = CAMERA.road(image.shape) if speed else None
        view = View(image.shape, np.array([0, 0, *image.shape[::-1]]), thumbnail_of(image), road)
        states.append(check.see(view, tick, Vehicle(speed if k >= from_frame else 0), "clip").health)
    return states


def noisy(image, rng, deviation=1.5):
    return (image + rng.normal(0, deviation, image.shape)).round().clip(0, 255).astype(np.uint8)


def with_clock(images, row, ticks_a_second):
    return [
        cv2.putText(image.copy(), f"12:00:{k * ticks_a_second // RATE:02d}", (90, row), 0, 0.6, 255, 2)
        for k, image in enumerate(images)
    ]


@pytest.mark.parametrize(
    "overlay", [None, (20, 10), (248, 1), (150, 1)], ids=["plain", "fast", "slow", "in the middle"]
)
@pytest.mark.parametrize("codec", CODECS)
def test_a_stopped_picture_is_frozen_from_two_seconds_until_it_moves(codec, overlay, walk, through):
    images = walk[:9] + [walk[8]] * 32 + walk[9:]
    decoded = through(codec, with_clock(images, *overlay) if overlay else images)
    assert healths(decoded) == ["ok"] * 28 + ["frozen"] * 13 + ["ok"] * 3
    assert healths(decoded, speed=8) == ["ok"] * 13 + ["frozen"] * 28 + ["ok"] * 3


def test_a_driver_that_goes_round_its_buffers_is_frozen(walk):
    assert healths(walk[:8] + walk[4:8] * 6) == ["ok"] * 27 + ["frozen"] * 5


def test_a_camera_that_is_stuck_from_the_start_is_frozen_if_the_vehicle_moves(walk, through):
    assert set(healths(through("constant rate", [walk[0]] * 20), speed=8)[10:]) == {"frozen"}


def test_a_wait_in_a_quiet_scene_does_not_count_once_the_vehicle_moves_off(walk, through, rng):
    images = through("constant rate", [noisy(walk[0], rng) for _ in range(36)])
    states = healths(images, speed=2, from_frame=30)
    assert states == ["ok"] * 34 + ["frozen"] * 2


@pytest.mark.parametrize("copies", [1, 3])
def test_a_sensor_s_noise_is_life_when_everyone_stops(walk, rng, copies):
    still = [image for _ in range(30 // copies) for image in [noisy(walk[-1], rng)] * copies]
    assert set(healths(walk + still)) == {"ok"}


def test_a_quiet_scene_behind_a_codec_is_sound_and_its_people_are_reported(detector, walk, through, rng):
    images = through("key frames", [noisy(walk[0], rng) for _ in range(30)])
    results = [found for _, found in detector.stream(zip(images, np.arange(30) / RATE, strict=True), track=True)]
    assert {found.health for found in results} == {"ok"}
    assert {len(found) for found in results[RATE:]} == {3}


def covered(image, rng):
    rows, columns = np.mgrid[-1:1:256j, -1:1:320j]
    picture = noisy(100 + 40 * (rows**2 + columns**2) + rng.normal(0, 4, 320), rng, 6)
    return cv2.putText(picture, "12:00:00", (9, 20), 0, 0.5, 255)


LOSSES = {
    "flat noise": lambda image, rng: noisy(np.full(image.shape, 120), rng, 20),
    "cover": covered,
    "fog": lambda image, rng: noisy(110 + 0.08 * image, rng),
    "defocus": lambda image, rng: noisy(cv2.GaussianBlur(image, (0, 0), 7), rng),
}
DEPTHS = {"8 bits": lambda image: image, "degrees": lambda image: image.astype(np.float32) / 20 + 280}


@pytest.mark.parametrize("depth", DEPTHS)
@pytest.mark.parametrize("loss", LOSSES)
def test_a_picture_without_detail_is_blind_until_it_has_some(loss, depth, walk, rng):
    lost = [LOSSES[loss](walk[min(k, 11)], rng) for k in range(30)]
    states = healths(map(DEPTHS[depth], walk[:6] + lost + walk[6:]))
    assert states[:10] == ["ok"] * 10 and states[14:36] == ["blind"] * 22 and states[38:] == ["ok"] * 4


def test_a_lens_cap_is_blind_from_the_first_frame_and_a_shutter_never(walk, rng):
    shut = [LOSSES["flat noise"](walk[0], rng) for _ in range(4)]
    assert healths(shut) == ["blind"] * 4
    assert set(healths(walk[:6] + shut + walk[6:])) == {"ok"}


def test_a_lower_gain_and_missing_pixels_are_no_fault(walk, rng):
    assert set(healths(walk[:3] + [image // 3 for image in walk[3:]])) == {"ok"}
    assert set(healths(np.where(rng.random(image.shape) < 0.001, np.nan, image) for image in walk)) == {"ok"}


@pytest.fixture(scope="module")
def drive():
    """Four seconds at 8 m/s."""
    street = ordinary_drive(3, CAMERA, 4)
    return [street.image(k / RATE) for k in range(40)]


def pasted(image, other, part):
    image = image.copy()
    image[part] = other[part]
    return image


def plain(rng):
    return noisy(np.full((256, 320), 110), rng)


def written(image, text, x, y, size=0.5):
    return cv2.putText(image.copy(), text, (x, y), 0, size, 255, 1)


def with_crosshair(image, k):
    return cv2.drawMarker(written(image, f"2{k % 10}.5 C", 175, 115), (160, 128), 255, 0, 40, 2)


def with_dead_pixels(image, rng):
    image = image.copy()
    image[58::120, 22::30] = rng.choice([0, 255], (2, 10))
    return image


PARTS = {"left": np.s_[:, :160], "right": np.s_[:, 130:], "lower": np.s_[90:], "middle": np.s_[70:200, 90:230]}


@pytest.mark.parametrize("codec", ["lossless", "key frames"])
@pytest.mark.parametrize("part", PARTS)
@pytest.mark.parametrize("fault", ["blind", "frozen"])
def test_a_part_over_the_road_that_fails_is_a_fault_until_it_returns(fault, part, codec, drive, through, rng):
    spoiled = [pasted(image, plain(rng) if fault == "blind" else drive[8], PARTS[part]) for image in drive[8:34]]
    states = healths(through(codec, drive[:8] + spoiled + drive[34:]), speed=8)
    assert (set(states[:8]), set(states[18:34]), set(states[37:])) == ({"ok"}, {fault}, {"ok"})


@pytest.mark.parametrize("fault", ["blind", "frozen"])
def test_a_part_that_never_worked_is_a_fault_too(fault, drive, rng):
    images = [pasted(image, plain(rng) if fault == "blind" else drive[0], PARTS["right"]) for image in drive]
    assert set(healths(images, speed=8)[10:]) == {fault}


def test_a_fixed_camera_s_part_that_loses_its_noise_is_frozen(walk, rng):
    images = [noisy(walk[0], rng) for _ in range(45)]
    states = healths(images[:12] + [pasted(image, images[11], PARTS["left"]) for image in images[12:]])
    assert (set(states[:28]), set(states[38:])) == ({"ok"}, {"frozen"})


OVERLAID = {
    "a crosshair on a lens cap": lambda last, k, rng: with_crosshair(plain(rng), k),
    "dead pixels on a shutter": lambda last, k, rng: with_dead_pixels(plain(rng), rng),
    "no signal": lambda last, k, rng: written(0 * last + 30, "NO SIGNAL", 20 + 5 * k, 70 + 4 * k, 0.8),
    "a timecode on a stopped picture": lambda last, k, rng: written(last, f"12:00:{k * 1.37:05.2f}", 100, 180),
    "a crosshair on a stopped picture": lambda last, k, rng: with_crosshair(last, k),
    "dead pixels on a stopped picture": lambda last, k, rng: with_dead_pixels(last, rng),
}


@pytest.mark.parametrize("sound", [0, 8], ids=["from the start", "later"])
@pytest.mark.parametrize("overlay", OVERLAID)
def test_an_overlay_cannot_vouch_for_the_picture(overlay, sound, drive, rng):
    images = drive[:sound] + [OVERLAID[overlay](drive[sound], k, rng) for k in range(30)]
    assert "ok" not in healths(images, speed=8)[sound + 15 :]


@pytest.mark.parametrize("frames", [3, 12])
@pytest.mark.parametrize(("speed", "delay"), [(8, 8), (None, 24)])
def test_a_loop_behind_a_codec_is_frozen_until_the_picture_moves_on(frames, speed, delay, drive, through):
    looped = [drive[12 - frames + k % frames] for k in range(36)]
    states = healths(through("key frames", drive[:12] + looped + drive[12:22]), speed)
    assert (set(states[:12]), set(states[12 + delay : 48]), set(states[54:])) == ({"ok"}, {"frozen"}, {"ok"})


def test_a_fault_does_not_end_because_it_has_lasted(drive, rng):
    clock, check = Clock(), HealthCheck(tracks=False)
    states = []
    for k in range(300):  # ten minutes
        image = drive[k] if k < 3 else pasted(drive[k % 40], plain(rng), PARTS["middle"])
        tick = clock.see(Stamp("clip", k, 2.0 * k))
        states.append(check.see(View(thumbnail=thumbnail_of(image)), tick, Vehicle(), "clip").health)
    assert set(states[5:]) == {"blind"}


def with_a_hot_object(image):
    """It takes up the camera's range, and so lowers the gain."""
    return cv2.circle(image // 5 + 16, (40, 215), 35, 235, -1)


HARMLESS = {
    "an empty sky": lambda image, k, rng: pasted(image, 0 * image, np.s_[:100]),
    "a bonnet": lambda image, k, rng: cv2.ellipse(image.copy(), (160, 256), (220, 70), 0, 0, 360, 170, -1),
    "black bars": lambda image, k, rng: pasted(0 * image, image, np.s_[40:216, 60:260]),
    "a drop in gain": lambda image, k, rng: image if k < 10 else with_a_hot_object(image),
    "overlays": lambda image, k, rng: with_dead_pixels(written(with_crosshair(image, k), str(37 * k), 99, 180), rng),
}


@pytest.mark.parametrize("codec", ["lossless", "key frames"])
@pytest.mark.parametrize("change", HARMLESS)
def test_sound_footage_stays_sound(change, codec, drive, through, rng):
    images = through(codec, [HARMLESS[change](image, k, rng) for k, image in enumerate(drive)])
    assert set(healths(images, speed=8)) == set(healths(images)) == {"ok"}


def test_a_camera_that_shakes_is_in_no_loop(walk, rng):
    assert set(healths(noisy(np.roll(walk[0], round(1.4 * np.sin(2.1 * k)), 0), rng) for k in range(50))) == {"ok"}


@pytest.mark.parametrize("value", [0, 300.5, np.nan, "noise"])
def test_a_single_flat_frame_is_not_healthy(value, detector, walk, rng):
    flat = with_dead_pixels(plain(rng), rng) if value == "noise" else np.full((256, 320), value, np.float32)
    assert (detector(flat).health, detector(flat).status, detector(walk[0]).health) == ("blind", "fault", "ok")


def test_a_frame_of_one_value_is_blind_at_once_in_a_stream(walk):
    assert healths([*walk[:4], 0 * walk[0], *walk[4:8]])[3:6] == ["ok", "blind", "ok"]


def approach(times):
    """Someone stands in the lane, and the car comes on at 10 m/s."""
    tracker = peddet.Tracker()
    for step, time in enumerate(times):
        ahead = 25 - step / 3
        box = [320 - 260 / ahead, 256 - 375 / ahead, 320 + 260 / ahead, 256 + 900 / ahead]
        yield tracker.update(peddet.Detections([box], [0.9], distance=[ahead], lateral=[0]), time, 10)


SOUND = np.arange(40) / 30
BROKEN = {
    "zero": SOUND * 0,
    "backward": -SOUND,
    "counting down": -30 * SOUND,
    "float32": (1.7e9 + SOUND).astype(np.float32),
    "whole seconds": SOUND // 1,
    "tenths": SOUND.round(1),
    "days": SOUND / 86400,
    "milliseconds": SOUND * 1000,
}


@pytest.mark.parametrize("times", BROKEN)
def test_a_clock_that_fails_is_no_all_clear(times):
    with pytest.warns(peddet.PeddetWarning) as said:
        results = list(approach(BROKEN[times]))
    assert len(said) == 1
    for found in results[8:]:
        assert (found.health, found.stale, found.warning.tolist()) == ("clock", True, [True])
        assert np.isnan(found.ttc).all()


def test_a_clock_may_slip_now_and_then_and_may_recover():
    slipping = SOUND.copy()
    slipping[[5, 20, 21]] = slipping[[4, 21, 20]]
    assert {found.health for found in approach(slipping)} == {"ok"}
    with pytest.warns(peddet.PeddetWarning, match="stand still"):
        states = [found.health for found in approach(np.maximum(SOUND, SOUND[10]))]
    assert states == ["ok"] * 3 + ["clock"] * 14 + ["ok"] * 23


def test_health_and_stale_agree_through_slices_and_pickles():
    found = peddet.Detections([[1, 2, 3, 4]], [0.5], health="blind")
    assert [(one.health, one.stale) for one in (found[:0], pickle.loads(pickle.dumps(found)))] == [("blind", True)] * 2
    assert peddet.Detections([], [], stale=True).health == "frozen"
    with pytest.raises(ValueError, match="health must be one of"):
        peddet.Detections([], [], health="fine")


def test_a_stream_checks_its_picture_without_tracking_too(detector, walk):
    images = [(walk[0][::2, ::2], k / 2) for k in range(6)]
    assert [found.health for _, found in detector.stream(images)] == ["ok"] * 4 + ["frozen"] * 2


def test_a_fault_is_never_drawn_as_a_person_in_the_path(walk):
    def has(colour, found):
        return (drawing.annotate(walk[0], found) == colour).all(axis=2).any()

    warned = list(approach(SOUND))[-1]
    with pytest.warns(peddet.PeddetWarning):
        faulty = list(approach(BROKEN["zero"]))[-1]
    assert has(drawing.DANGER, warned) and not has(drawing.FAULT, warned)
    assert has(drawing.FAULT, faulty) and not has(drawing.DANGER, faulty)
