"""This module runs a resident worker: it holds a seat, and runs one command for each message, in
order.
"""

import os
import shutil
import signal
import time
from collections.abc import Callable
from contextlib import closing

import msgspec

from relayd.common.names import short_id
from relayd.common.text import one_line, pluralize
from relayd.harness_api.environment import neutral_environment
from relayd.mail import inbox
from relayd.mail.messages import Message, load
from relayd.mail.receipts import mark
from relayd.mail.system_mail import send_system_mail
from relayd.mail.tables import UNREAD, DeliveryState, WakePolicy
from relayd.seats import bindings
from relayd.seats.directory import Seat, Seats
from relayd.seats.occupancy import RunningAgent, claim
from relayd.seats.recognition import WORKER
from relayd.system.clock import wait_until
from relayd.system.process_tree import cwd_of, require_process
from relayd.teams.directory import Team, team_by_id
from relayd.wake import budget
from relayd.workers import attempts
from relayd.workers.attempts import Attempts
from relayd.workers.options import WorkerOptions
from relayd.workers.runs import CommandRun, kill_orphan
from relayd_auth.errors import BadInput, Refused
from relayd_sync.storage import commit_notify

_POLL_S = 1.0
_LONGEST_DELAY_S = 3600.0


def run_worker(
    team: Team, name: str, options: WorkerOptions, report: Callable[[str], None], *, takeover: bool
) -> None:
    """Return when a signal has asked for that."""
    if shutil.which(options.command[0]) is None:
        raise BadInput(
            f"There is no program {options.command[0]!r}.", "Check the command after --."
        )
    worker, process = _WorkerLoop(team, options, report), require_process(os.getpid()).process
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, worker.stop)
    agent = RunningAgent(process=process, harness=WORKER, folder=cwd_of(process))
    binding = claim(team, name, agent, takeover=takeover)
    report(f"Working as {binding.seat} of {team.name}.")
    try:
        for orphan in attempts.orphaned_runs(team.node, team.id, binding.seat):
            kill_orphan(orphan)
        worker.serve(binding.generation)
    finally:
        bindings.end(team.node, binding, "exited")


class _WorkerLoop:
    def __init__(self, team: Team, options: WorkerOptions, report: Callable[[str], None]) -> None:
        self.node, self.team_id, self.options, self.report = team.node, team.id, options, report
        self.stop_by: float | None = None
        self._searched_to = 0  # in a pause, no mail up to this position is from a person

    def stop(self, *_: object) -> None:
        """A second signal cuts the grace short."""
        self.stop_by = time.monotonic() + (0 if self.stopping() else self.options.grace)
        commit_notify.notify(self.node.home.bells)

    def stopping(self) -> bool:
        return self.stop_by is not None

    def serve(self, generation: int) -> None:
        with closing(commit_notify.CommitListener(self.node.home.bells)) as commits:
            idle_at = None
            while not self.stopping():
                version = self.node.db.value("PRAGMA data_version")
                if version == idle_at or not self._step(*self._seat(generation)):
                    idle_at = version
                    commits.wait(_POLL_S)

    def _seats(self) -> Seats:
        return Seats(team_by_id(self.node, self.team_id))

    def _seat(self, generation: int) -> tuple[Seats, Seat]:
        seats, binding = self._seats(), bindings.by_generation(self.node, generation)
        assert binding
        seats.team.require_membership()
        seat = seats.get(binding.seat, self.node.me)
        if binding.ended or seat is None or not seat.is_open:
            raise Refused(
                f"This worker no longer holds {binding.seat}: it was released, removed or taken.",
                "`relayd status` shows who has it now.",
            )
        return seats, seat

    def _step(self, seats: Seats, seat: Seat) -> bool:
        """Return whether there was anything to do."""
        tried = self._next(seats, seat)
        if tried is None:
            return False
        message = load(seats, tried.pos, seat.name)
        if tried.count >= self.options.attempts:
            self._set_aside(seats, seat, tried)
            return True
        if not self._spend_budget(seats, seat):
            return False
        tried = self._run(seat, tried, message, seats.team.name)
        if tried and tried.count < self.options.attempts:
            delay = self.options.retry_delay * 2 ** (tried.count - 1)
            pos = tried.pos
            wait_until(
                lambda: self.stopping() or not attempts.is_pending(self.node, seat, pos),
                min(delay, _LONGEST_DELAY_S),
            )
        return True

    def _next(self, seats: Seats, seat: Seat) -> Attempts | None:
        begun = attempts.unfinished(seats, seat)
        known = {each.message for each in begun}
        unread = inbox.unread(seats, seat, len(begun) + 1, waking=True)
        fresh = [Attempts(each.id, each.pos) for each in unread if each.id not in known]
        return next((each for each in (*begun, *fresh) if not each.set_aside), None)

    def _spend_budget(self, seats: Seats, seat: Seat) -> bool:
        """A person's mail ends a pause, even from behind other mail."""
        if budget.spend_worker_run(seats.team, seat.name):
            return True
        return self._has_mail_from_person(seats, seat) and budget.spend_worker_run(
            seats.team, seat.name, for_person=True
        )

    def _has_mail_from_person(self, seats: Seats, seat: Seat) -> bool:
        """It looks only at mail that has come since it last found none."""
        node, begun = self.node, attempts.unfinished(seats, seat)
        retried = (load(seats, each.pos) for each in begun if not each.set_aside)
        if any(message.person and not message.scheduled for message in retried):
            return True
        last = node.last_pos()
        rows = node.db.rows(
            "SELECT pos, node FROM deliveries"
            f" WHERE pos > ? AND +team = ? AND seat = ? AND wakes = ? AND {UNREAD}",
            *(self._searched_to, self.team_id, seat.name, WakePolicy.always, node.now_ms()),
        )
        if {pos for pos, key in rows if key in seats.source_nodes(seat)} - {
            each.pos for each in begun
        }:
            return True
        self._searched_to = last
        return False

    def _run(self, seat: Seat, earlier: Attempts, message: Message, team: str) -> Attempts | None:
        """Return the attempts, if this one failed."""
        node, options, short = self.node, self.options, short_id(earlier.message)
        # Counted first, so that a message which kills the worker is set aside too.
        tried = Attempts(earlier.message, earlier.pos, earlier.count + 1, "died with the worker")
        self._save(seat, tried)
        variables = neutral_environment() | {
            "RELAYD_HOME": node.home.path,
            "RELAYD_TEAM": team,
            "RELAYD_SEAT": seat.name,
            "RELAYD_MESSAGE_ID": message.id,
            "RELAYD_FROM": message.sender,
            "RELAYD_FROM_NODE": message.node,
            "RELAYD_SUBJECT": one_line(message.subject),
            "RELAYD_REPLY_TO": message.reply_to or "",
            "RELAYD_ATTEMPT": str(tried.count),
        }
        stdin = msgspec.json.encode(message) + b"\n" if options.as_json else message.body.encode()
        try:
            run = CommandRun(node.home, options.command, variables, stdin)
        except Exception:
            self._save(seat, earlier)
            raise
        with node.transaction():
            self._save(seat, msgspec.structs.replace(tried, running=run.process))
            mark(self._seats(), seat, DeliveryState.noticed, [tried.message])
        failure = run.failure(
            options.timeout, lambda: time.monotonic() > (self.stop_by or float("inf"))
        )
        if failure is None:
            attempts.finish(self._seats(), seat, tried.message)
            self.report(f"{short} from {message.sender}: done.")
            return None
        if self.stopping():
            self._save(seat, earlier)
            self.report(f"{short}: interrupted; it is offered again at the next start.")
            return None
        tried.failure = failure
        self._save(seat, tried)
        self.report(
            f"{short}: the command {failure}, on attempt {tried.count} of {options.attempts}."
        )
        return tried

    def _save(self, seat: Seat, tried: Attempts) -> None:
        attempts.save(self.node, self.team_id, seat.name, tried)

    def _set_aside(self, seats: Seats, seat: Seat, tried: Attempts) -> None:
        team, short = seats.team, short_id(tried.message)
        retry = attempts.retry_command(team, seat.name, short)
        name, key = self.node.db.row("SELECT sender, node FROM messages WHERE pos = ?", tried.pos)
        sender = seats.get(name, seats.current_node(name, key))
        with self.node.transaction():
            self._save(seat, msgspec.structs.replace(tried, running=None, set_aside=True))
            if sender and sender.is_open:  # relayd's own notes have none, so they start no loop
                send_system_mail(
                    team,
                    sender,
                    f"{seat.name} could not handle your message {short}",
                    f"It was set aside after {pluralize(tried.count, 'attempt')}; "
                    "the last time, the "
                    f"command {tried.failure}.\nTo retry, run this on {self.node.name}: {retry}\n",
                )
        self.report(f"{short}: set aside. To offer it again: {retry}")
