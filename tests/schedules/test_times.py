"""Cron expressions mean what they mean in a crontab, and times what people mean by them."""

from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from relayd.schedules.cron import Cron
from relayd.schedules.timing import parse_time
from relayd_auth.errors import BadInput

pytestmark = pytest.mark.quick
ZONE = ZoneInfo("America/New_York")


def ms(text):
    return int(datetime.fromisoformat(text).replace(tzinfo=ZONE).timestamp() * 1000)


def shown(moment_ms):
    return datetime.fromtimestamp(moment_ms / 1000, ZONE).strftime("%m-%d %H:%M %Z")


@pytest.mark.parametrize(
    ("expression", "start", "expected"),
    [
        ("0 9 * * 0", "2027-01-01", "01-03 09:00 EST, 01-10 09:00 EST"),
        ("0 9 * * 7", "2027-01-01", "01-03 09:00 EST, 01-10 09:00 EST"),
        ("0 9 * * 1-5", "2027-01-01", "01-01 09:00 EST, 01-04 09:00 EST"),
        ("0 9 * JAN Sat-Sun", "2027-01-01", "01-02 09:00 EST, 01-03 09:00 EST, 01-09 09:00 EST"),
        ("0 9 * * */3", "2027-01-01", "01-02 09:00 EST, 01-03 09:00 EST, 01-06 09:00 EST"),
        ("0 9 5 * mon", "2027-01-01", "01-04 09:00 EST, 01-05 09:00 EST, 01-11 09:00 EST"),
        ("0 9 */2 * mon", "2027-01-01", "01-11 09:00 EST, 01-25 09:00 EST"),
        ("0 9 31 2 mon", "2027-01-01", "02-01 09:00 EST"),
        ("@monthly", "2027-01-01", "02-01 00:00 EST"),
        ("30 2 * * *", "2027-03-14", "03-14 03:00 EDT, 03-15 02:30 EDT"),
        ("30 * * * *", "2027-03-14 01:00", "03-14 01:30 EST, 03-14 03:30 EDT"),
        ("0,30 1 * * *", "2027-11-07", "11-07 01:00 EDT, 11-07 01:30 EDT, 11-08 01:00 EST"),
        ("*/30 * * * *", "2027-11-07 01:00", "11-07 01:30 EDT, 11-07 01:00 EST, 11-07 01:30 EST"),
    ],
)
def test_cron(expression, start, expected):
    cron, moment = Cron(expression, ZONE), ms(start)
    assert ", ".join(shown(moment := cron.next_ms(moment)) for _ in expected.split(",")) == expected


@pytest.mark.parametrize(
    "bad",
    ["", "* * * *", "60 * * * *", "*/0 * * * *", "5-1 * * * *", "0 0 30 2 *", "1, * * * *"],
)
def test_a_bad_expression_is_refused(bad):
    with pytest.raises(BadInput, match="cron expression"):
        Cron(bad, ZONE).next_ms(ms("2027-01-01"))


def test_times():
    now = ms("2027-03-13 12:00")
    for text, expected in {
        "14:30": "03-13 14:30 EST",
        "9:00": "03-14 09:00 EDT",
        "Tomorrow 13:00": "03-14 13:00 EDT",
        "2027-04-01t12:00z": "04-01 08:00 EDT",
    }.items():
        assert shown(parse_time(text, ZONE, now)) == expected
    for bad in ("today 9:00", "25:00", "soon", "0001-01-01", "9999-12-31"):
        with pytest.raises(BadInput):
            parse_time(bad, ZONE, now)
