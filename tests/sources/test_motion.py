"""Logs of the vehicle's motion, as CAN tools and spreadsheets save them."""

import math

import pytest

from peddet.errors import PeddetError
from peddet.sources.motion import read_table

TIMES = [k / 10 for k in range(11)]


def table(header, row, times=TIMES):
    """The speed is 10 m/s and grows by 1 a second, and the yaw rate is 0.1 rad/s."""
    return "\n".join([header, *(row(time, 10 + time) for time in times)]) + "\n"


CLEAN = table("time,speed,yaw_rate", "{},{},0.1".format)
FORMS = {
    "clean": CLEAN,
    "from Windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": "# " + CLEAN.replace(",", "  "),
    "trailing commas": CLEAN.replace("\n", ",\n"),
    "titles and empty lines": "Logger 3, exported today\n\n" + CLEAN + "\n,,\n",
    "a header again": CLEAN.replace("0.5,", "time,speed,yaw_rate\n0.5,", 1),
    "newest first": table("time,speed,yaw_rate", "{},{},0.1".format, TIMES[::-1]),
    "km/h": table("yaw_rate_deg,gear,speed_kmh,time", lambda t, v: f"{math.degrees(0.1)},D,{3.6 * v},{t}"),
    "units in brackets": table(
        '"Time [ms]","Vehicle Speed (mph)","YawRate [°/s]"', lambda t, v: f"{1000 * t},{v / 0.44704},{5.729578}"
    ),
    "a line of units": table("timestamps,Speed,YawRate\ns,km/h,rad/s", lambda t, v: f"{t},{3.6 * v},0.1"),
    "a row a signal": table("time,speed,yaw_rate", lambda t, v: f"{t},{v},\n{t + 0.01},,0.1"),
    "not available": CLEAN.replace("10.4", "655.35").replace("10.5", "SNA"),
}


def read(tmp_path, text):
    path = tmp_path / "can.csv"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_table(path)


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_motion(form, tmp_path):
    log = read(tmp_path, FORMS[form])
    for time in (0, 0.25, 0.47, 1):
        assert (log.speed.at(time), log.yaw_rate.at(time)) == pytest.approx((10 + time, 0.1))


def test_a_gap_and_the_ends_have_no_speed(tmp_path):
    log = read(tmp_path, table("time,speed", "{},{}".format, [*TIMES, 3, 3.1]))
    assert [log.speed.at(time) for time in (-1, 1.1, 1.5, 2.5, 2.9, 3.2, 4)] == [None, 11, None, None, 13, 13.1, None]
    assert log.yaw_rate is None


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no columns of time and speed"),
        (CLEAN.replace("speed", "speed_knots"), "no columns of time and speed"),
        (CLEAN.replace("yaw_rate", "yaw_rate_rpm"), "yaw rate in no known unit"),
        (CLEAN.replace("yaw_rate", "speed"), "two columns of speed"),
        (CLEAN.replace(".", ","), "row 2 has 6 cells"),
        (CLEAN.replace("0.2,", "12:00:00,", 1), "row 4, column 'time' holds '12:00:00'"),
        (CLEAN.replace("0.8,", '0.8,"', 1), "row 10 opens a quote"),
        (table("time_ms,speed", lambda t, v: f'"{1000 + 1000 * t:,.0f}",{v}'), "read in two ways"),
        (CLEAN.replace(",0.1\n", ",5.7\n"), "yaw_rate_deg"),
        (CLEAN.replace(",10.", ",110."), "speed_kmh"),
        (table("time,speed", lambda t, v: f"{1000 * t},{v}"), "time_ms"),
        (table("time,speed", "{},{}".format, [5, 5.1, 5.2, 0, 0.1]), "jumps back at line 5"),
        ("time,speed\n", "fewer than two"),
    ],
)
def test_what_is_ambiguous_is_refused_by_its_cause(text, cause, tmp_path):
    with pytest.raises(PeddetError, match=cause):
        read(tmp_path, text)


def test_any_damage_gives_a_log_or_one_line(tmp_path, mutations):
    for content in mutations(CLEAN, 60):
        try:
            speed = read(tmp_path, content).speed.at(0.5)
        except PeddetError as error:
            assert "\n" not in str(error)
        else:
            assert speed is None or abs(speed) <= 150
