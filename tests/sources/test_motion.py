"""Logs of the vehicle's motion, as CAN tools, phones, OBD apps and spreadsheets save them."""

import math
import tracemalloc
from datetime import datetime, timedelta, timezone

import pytest

from peddet.errors import PeddetError
from peddet.sources.motion_tables import read_table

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
    "units in a comment": table("time,speed,yaw_rate\n# s,km/h,deg/s", lambda t, v: f"{t},{3.6 * v},5.729578"),
    "a unit with a digit": table("time,speed,yaw_rate,ax\ns,km/h,rad/s,m/s2", lambda t, v: f"{t},{3.6 * v},0.1,0"),
    "another comment": CLEAN.replace("\n", "\n# logged on the way home, by night\n", 1),
    "a phone's unknown": CLEAN.replace("10.4", "-1"),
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


def dated(pattern, start=datetime(2026, 3, 1, 23, 59, 59, 500_000, timezone.utc)):  # it runs over midnight
    return lambda time: (start + timedelta(seconds=time)).strftime(pattern)


APPS = {
    "ISO dates": table("time,lat,speed", lambda t, v: f"{dated('%FT%T.%fZ')(t)},0.5,{v}"),
    "day first": table("Date;Time;Speed (kn)", lambda t, v: f"{dated('%d.%m.%Y;%T,%f')(t)};{v * 3600 / 1852}"),
    "a clock of twelve hours": table("Time,Velocity (m/s)", lambda t, v: f"{dated('%m/%d/%Y %I:%M:%S.%f %p')(t)},{v}"),
    "an OBD app": table(
        "GPS Time, Device Time,GPS Speed (Meters/second),Engine speed (rpm),Speed (OBD)(km/h)",
        lambda t, v: f"{dated('%a %b %d %T GMT+01:00 %Y')(t)},{dated('%d-%b-%Y %T.%f')(t)},0,1500,{3.6 * v}",
    ),
    "an OBD app that has only GPS": table("Device Time,Speed (OBD)(km/h),Speed (GPS)(m/s)", "{},-,{}".format),
    "a row a reading": table(
        '"SECONDS";"PID";"VALUE";"UNITS";',
        lambda t, v: f'"{t}";"Engine RPM";"1500";"rpm";\n"{t}";"Vehicle speed";"{3.6 * v}";"km/h";',
    ),
    "milliseconds since 1970": table("timestamp,speedAccuracy,speed", lambda t, v: f"{1.7e12 + 1e3 * t:.0f},1,{v}"),
    "nanoseconds": table("time,seconds_elapsed,speed", lambda t, v: f"{1.7e18 + 1e9 * t:.0f},{t},{v}"),
}


@pytest.mark.parametrize("app", APPS)
def test_the_logs_of_apps_give_the_same_speed(app, tmp_path):
    log = read(tmp_path, APPS[app])
    assert [log.speed.at(log.span[0] + time) for time in (0, 0.25, 0.8)] == pytest.approx([10, 10.25, 10.8])


def test_a_log_says_what_is_read_and_only_a_date_with_a_zone_is_a_moment(tmp_path):
    log = read(tmp_path, APPS["ISO dates"])
    assert log.span[0] == 1772409599.5 and "speed from 'speed' taken as m/s" in log.contents
    log = read(tmp_path, APPS["an OBD app"])
    assert log.span[0] == 0 and "'Device Time'" in log.contents and "'Speed (OBD)(km/h)' in km/h" in log.contents


def test_a_long_log_is_not_held_in_memory(tmp_path, monkeypatch):
    monkeypatch.setattr("peddet.sources.motion_tables._BATCH_ROWS", 200)
    path = tmp_path / "can.csv"
    path.write_text(table("time,speed,note", f"{{}},{{}},{'x' * 200}".format, [k / 1000 for k in range(20_000)]))
    tracemalloc.start()
    log = read_table(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert log.speed.at(17.77) == pytest.approx(27.77) and peak < path.stat().st_size / 2


def test_a_gap_and_the_ends_have_no_speed(tmp_path):
    log = read(tmp_path, table("time,speed", "{},{}".format, [*TIMES, 3, 3.1]))
    assert [log.speed.at(time) for time in (-1, 1.1, 1.5, 2.5, 2.9, 3.2, 4)] == pytest.approx(
        [None, 11, None, None, 13, 13.1, None]
    )
    assert log.yaw_rate is None


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no columns of time and speed"),
        (CLEAN.replace("speed", "speed_furlongs"), "no columns of time and speed"),
        (CLEAN.replace("yaw_rate", "yaw_rate_rpm"), "yaw rate in no known unit"),
        (CLEAN.replace("yaw_rate", "speed"), "two columns of speed"),
        (CLEAN.replace(".", ","), "row 2 has 6 cells"),
        (CLEAN.replace("0.2,", "12:00:00,", 1), "row 4, column 'time' holds '12:00:00'"),
        (CLEAN.replace("0.8,", '0.8,"', 1), "row 10 opens a quote"),
        (table("time_ms,speed", lambda t, v: f'"{1000 + 1000 * t:,.0f}",{v}'), "read in two ways"),
        (APPS["ISO dates"].replace("T23:59:59.700000Z", ""), "row 4, column 'time' holds '2026-03-01', which has no"),
        (FORMS["a line of units"].replace("km/h", "ft/s"), "no time and speed in known units"),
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
