import random
import time

import pytest

from relayd_sync.transport import login_limit as module
from relayd_sync.transport.login_limit import LoginLimiter

pytestmark = pytest.mark.quick


@pytest.fixture
def clock(monkeypatch):
    class Clock:
        now = time.monotonic()

        def monotonic(self):
            return self.now

    monkeypatch.setattr(module, "time", fake := Clock())
    return fake


@pytest.fixture
def logins(solo):
    with solo.open() as node:
        yield LoginLimiter(node)


def test_no_mix_of_callers_passes_four_logins_in_thirty_seconds(logins, clock):
    chance, made = random.Random(1), []
    for _ in range(2000):
        clock.now += chance.uniform(0, 2)
        hosts = chance.choice([["a"], ["a", "a"], ["b", "a"], ["b"]])
        if not logins.reserve(hosts, retry=chance.random() < 0.5):
            made += [clock.now] * hosts.count("a")
    assert len(made) > 100
    assert all(fifth - first > 30 for first, fifth in zip(made, made[4:], strict=False))


def test_retries_leave_a_login_for_a_command(logins, clock):
    assert [logins.reserve(["a"], retry=True) > 0 for _ in range(4)] == [False] * 3 + [True]
    assert logins.reserve(["a"]) == logins.reserve(["b"]) == 0
    clock.now += logins.reserve(["a"]) + 0.01
    assert logins.reserve(["a"]) == 0


def test_refused_logins_never_add_up_to_a_penalty(logins, clock):
    penalty_ends = 0
    for _ in range(500):
        clock.now += 0.5
        if not logins.reserve(["a"]):
            logins.refused(["a"])
            penalty_ends = max(penalty_ends, clock.now) + 5
            assert penalty_ends - clock.now <= 10
    assert penalty_ends


def test_a_reboot_and_attempts_that_never_left_cost_nothing(logins, clock):
    for _ in range(10):
        assert logins.reserve(["a"]) == 0
        logins.cancel(["a"])
    assert logins.reserve(["a"] * 4) == 0
    clock.now -= 5
    assert logins.reserve(["a"]) == 0
