import pytest

from peddet.sources.ros_images import Clock

NOW = 1_700_000_000_000  # milliseconds


def times(stamps, recorded):
    clock = Clock()
    seconds = [clock.seconds(a * 10**6, b * 10**6) for a, b in zip(stamps, recorded, strict=True)]
    return [None if time is None else round(time * 1000) for time in seconds], clock.stamps_failed


def test_sound_stamps_are_followed_through_gaps_whenever_the_frames_were_recorded():
    assert times([NOW, NOW + 40, NOW + 9000], [5, 5, 6]) == ([0, 40, 9000], False)


@pytest.mark.parametrize(
    ("stamps", "expected"),
    [
        pytest.param([0, 0, 0, 0, 0], [0, 43, 81, 124, 160], id="all zero"),
        pytest.param([NOW, NOW + 40, 0, NOW + 120, NOW + 160], [0, 40, 78, 120, 160], id="one zero"),
        pytest.param([0, 0, NOW, NOW + 40, NOW + 80], [0, 43, 81, 121, 161], id="zero at first"),
        pytest.param([NOW, NOW + 40, NOW + 20, NOW + 120, NOW + 160], [0, 40, 78, 120, 160], id="one out of order"),
        pytest.param([NOW, NOW + 40, NOW - 900, NOW - 860, NOW - 820], [0, 40, 78, 118, 158], id="set back"),
        pytest.param([9000, 9040, NOW, NOW + 40, NOW + 80], [0, 40, 78, 118, 158], id="set from 1970"),
    ],
)
def test_the_recorder_bridges_stamps_that_fail(stamps, expected):
    assert times(stamps, [NOW + delay for delay in (0, 43, 81, 124, 160)]) == (expected, True)


TRUE = [NOW * 10**6 + k * 40_000_000 for k in range(150)]
SECOND = 10**9


@pytest.mark.parametrize(
    "spoiled",
    [
        pytest.param(lambda time: time // SECOND * SECOND + time % 2**32, id="nanoseconds cut to 32 bits"),
        pytest.param(lambda time: time // SECOND * SECOND + time % SECOND // 1000, id="microseconds"),
        pytest.param(lambda time: time // SECOND * SECOND + time % SECOND // 10**6, id="milliseconds"),
        pytest.param(lambda time: time // SECOND * SECOND, id="whole seconds"),
        pytest.param(lambda time: (time - TRUE[0]) * 1000, id="milliseconds for seconds"),
        pytest.param(lambda time: time + 5 * SECOND * (time > TRUE[70]), id="set forward"),
    ],
)
def test_the_recorder_overrules_stamps_that_advance_wrongly(spoiled):
    clock = Clock()
    assert [clock.seconds(spoiled(time), time) for time in TRUE] == pytest.approx([k / 25 for k in range(150)])
    assert clock.stamps_failed


@pytest.mark.parametrize(
    "recorded",
    [
        pytest.param(lambda k, time: time // (SECOND // 2) * (SECOND // 2) + k * 1000, id="in bursts"),
        pytest.param(lambda k, time: k * 6_000_000, id="converted"),
        pytest.param(lambda k, time: time + k % 3 * 15_000_000, id="delayed"),
    ],
)
def test_a_poor_recorder_does_not_overrule_sound_stamps_with_a_gap(recorded):
    clock, stamps = Clock(), TRUE[:50] + TRUE[75:]
    seconds = [clock.seconds(time, recorded(k, time)) for k, time in enumerate(stamps)]
    assert (seconds, clock.stamps_failed) == ([(time - TRUE[0]) / 1e9 for time in stamps], False)


def test_no_time_is_made_up_when_neither_clock_moves():
    assert times([0, 0, 0], [7, 7, 7]) == ([0, None, None], True)


def test_time_never_goes_back(rng):
    stamps, recorded = rng.choice([0, 1, 40, 500, NOW, NOW + 40], (2, 500)).tolist()
    known = [time for time in times(stamps, recorded)[0] if time is not None]
    assert len(known) > 100
    assert known == sorted(set(known))
