import pytest

from relayd_sync.links.peer_api import STALLED_S
from tests.faults import scenarios
from tests.faults.trial import trial

pytestmark = pytest.mark.long


def assert_clean(made):
    audit = made.audit()
    assert audit.clean, audit


def test_kill_9_loses_and_doubles_nothing(tmp_path):
    with trial(tmp_path) as made:
        scenarios.kill_daemons_during_sends(made, 2)
        scenarios.kill_commands(made, 4)
        scenarios.kill_daemons_during_catch_up(made, 2)
        assert_clean(made)


@pytest.mark.parametrize("carrier", ["tcp", "ssh"])
def test_mail_crosses_a_lossy_link_and_outlasts_a_silent_one(tmp_path, carrier):
    with trial(tmp_path, carrier) as made:
        scenarios.packet_loss(made, sends=4, backlog=100)
        scenarios.silent_link(made)
        assert_clean(made)


def test_a_stopped_daemon_holds_up_no_send_and_blames_nobody_when_it_resumes(tmp_path):
    with trial(tmp_path) as made:
        scenarios.stopped_daemon(made, made.laptop, seconds=STALLED_S + 2)
        assert_clean(made)


@pytest.mark.parametrize("fill", [scenarios.full_disk_on_sender, scenarios.full_disk_on_receiver])
def test_a_full_disk_is_named_and_mail_moves_when_space_returns(tmp_path, fill):
    with trial(tmp_path, disk_mib=scenarios.SMALL_DISK_MIB) as made:
        fill(made)
        assert_clean(made)


def test_twenty_commands_write_at_once(tmp_path):
    with trial(tmp_path) as made:
        scenarios.many_writers(made, rounds=1)
        assert_clean(made)


def test_the_audit_sees_a_lost_and_a_doubled_message(tmp_path):
    with trial(tmp_path) as made:
        made.accepted |= {"never sent", "twice"}
        for _ in range(2):
            made.start_send(made.laptop, "twice", "hello").finish()
        audit = made.audit()
        assert (audit.lost, audit.doubled, audit.clean) == (1, 1, False)
