"""Real daemons under faults, at full size: `python -m bench.faults [NAME...]`, as root."""

import argparse
import sys
import tempfile
from pathlib import Path

import pytest

from tests.faults import scenarios as s
from tests.faults.trial import trial

GOALS_S = {"noticed (s)": 30, "mail again (s)": 15}
SSH = {"carrier": "ssh"}
SMALL_DISK = {"disk_mib": s.SMALL_DISK_MIB}


def worst_silence(made):
    """The network returns at different points of the dialer's round of attempts."""
    runs = [s.silent_link(made, longer_s) for longer_s in (0, 11, 27)]
    return {figure: max(run[figure] for run in runs) for figure in runs[0]}


FAULTS = {
    "kill-sending": (lambda made: s.kill_daemons_during_sends(made, 60), {}),
    "kill-command": (lambda made: s.kill_commands(made, 80), {}),
    "kill-catch-up": (lambda made: s.kill_daemons_during_catch_up(made, 60), {}),
    "silent-tcp": (worst_silence, {}),
    "silent-ssh": (worst_silence, SSH),
    "stop-dialer": (lambda made: s.stopped_daemon(made, made.laptop, 40), {}),
    "stop-listener": (lambda made: s.stopped_daemon(made, made.server, 40), {}),
    "loss-tcp": (lambda made: s.packet_loss(made, 100, 2000), {}),
    "loss-ssh": (lambda made: s.packet_loss(made, 100, 2000), SSH),
    "full-sender": (s.full_disk_on_sender, SMALL_DISK),
    "full-receiver": (s.full_disk_on_receiver, SMALL_DISK),
    "writers": (lambda made: s.many_writers(made, 10), {}),
}


def measure(name):
    """Print the fault's row, and return whether every promise held."""
    scenario, setting = FAULTS[name]
    with tempfile.TemporaryDirectory() as folder, trial(Path(folder), **setting) as made:
        figures, audit = scenario(made), made.audit()
    missed = [figure for figure, goal in GOALS_S.items() if figures.get(figure, 0) > goal]
    shown = "; ".join(f"{figure}: {round(value, 1):,}" for figure, value in figures.items())
    held = audit.clean and not missed
    cells = (name, f"{audit.accepted:,}", audit.lost, audit.doubled, shown, "yes" if held else "NO")
    print("|", " | ".join(map(str, cells)), "|", flush=True)
    for complaint in audit.complaints:
        print(f"{name}: {complaint}", file=sys.stderr)
    return held


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(FAULTS))
    names = parser.parse_args().names or list(FAULTS)
    for name in set(names) - FAULTS.keys():
        parser.error(f"there is no fault {name!r}; choose from {', '.join(FAULTS)}")
    print("| Fault | Accepted | Lost | Doubled | Measured | Held |\n|---|--:|--:|--:|---|---|")
    try:
        held = [measure(name) for name in names]
    except (pytest.skip.Exception, pytest.fail.Exception) as why:
        sys.exit(f"Cannot run here: {why}")
    sys.exit(not all(held))


if __name__ == "__main__":
    main()
