"""A resident worker: it holds a seat, and runs one command for each message, in order."""

import os
import shutil
import signal
import time
from collections.abc import Callable
from contextlib import closing

import msgspec

from relayd.daemon.process import wait_until
from relayd.environment import neutral_environment
from relayd.mail import inbox
from relayd.mail.messages import Message, load
from relayd.mail.notes import tell
from relayd.mail.receipts import mark
from relayd.mail.tables import State
from relayd.names import short_id
from relayd.seats import bindings
from relayd.seats.claiming import Agent, claim
from relayd.seats.directory import Seat, Seats
from relayd.seats.harnesses import WORKER
from relayd.seats.processes import folder_of, require_process
from relayd.teams.directory import Team, team_by_id
from relayd.text import counted, one_line
from relayd.wake import budget
from relayd.work import attempts
from relayd.work.attempts import Attempts
from relayd.work.runs import Run, end_orphan
from relayd_auth.errors import BadInput, Refused
from relayd_sync import doorbell

_MISSED_RING_S = 1.0
_LONGEST_DELAY_S = 3600.0


class Job(msgspec.Struct, frozen=True, kw_only=True):
    command: tuple[str, ...]
    as_json: bool
    attempts: int
    retry_delay: float  # doubled after each failure
    timeout: float | None
    grace: float  # for the run in hand, once the worker is told to stop


def work(team: Team, name: str, job: Job, say: Callable[[str], None], *, takeover: bool) -> None:
    """Return when a signal has asked for that."""
    if shutil.which(job.command[0]) is None:
        raise BadInput(f"There is no program {job.command[0]!r}.", "Check the word after --.")
    worker, process = _Worker(team, job, say), require_process(os.getpid()).process
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, worker.stop)
    agent = Agent(process=process, harness=WORKER, folder=folder_of(process))
    binding = claim(team, name, agent, takeover=takeover)
    say(f"Working as {binding.seat} of {team.name}.")
    try:
        worker.serve(binding.generation)
    finally:
        bindings.end(team.node, binding, "exited")


class _Worker:
    def __init__(self, team: Team, job: Job, say: Callable[[str], None]) -> None:
        self.node, self.team_id, self.job, self.say = team.node, team.id, job, say
        self.stop_by: float | None = None

    def stop(self, *_: object) -> None:
        """A second signal cuts the grace short."""
        self.stop_by = time.monotonic() + (0 if self.stopping() else self.job.grace)
        doorbell.ring(self.node.home.bells)

    def stopping(self) -> bool:
        return self.stop_by is not None

    def serve(self, generation: int) -> None:
        with closing(doorbell.Doorbell(self.node.home.bells)) as bell:
            idle_at = None
            while not self.stopping():
                version = self.node.db.value("PRAGMA data_version")
                if version == idle_at or not self._step(*self._seat(generation)):
                    idle_at = version
                    bell.wait(_MISSED_RING_S)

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
        if tried.running:
            end_orphan(tried.running)
        message = load(seats, tried.pos)
        if tried.count >= self.job.attempts:
            self._set_aside(seats, seat, tried)
            return True
        if not self._spend(seats, seat):
            return False
        tried = self._run(seat, tried, message, seats.team.name)
        if tried and tried.count < self.job.attempts:
            delay = self.job.retry_delay * 2 ** (tried.count - 1)
            wait_until(self.stopping, min(delay, _LONGEST_DELAY_S))
        return True

    def _next(self, seats: Seats, seat: Seat) -> Attempts | None:
        begun = attempts.unfinished(seats, seat)
        known = {each.message for each in begun}
        unread = inbox.unread(seats, seat, len(begun) + 1, waking=True)
        fresh = [Attempts(each.id, each.pos) for each in unread if each.id not in known]
        return next((each for each in (*begun, *fresh) if not each.set_aside), None)

    def _spend(self, seats: Seats, seat: Seat) -> bool:
        """A person's mail ends a pause, even from behind other mail."""
        if budget.spend(seats.team, seat.name):
            return True
        aside = {each.message for each in attempts.unfinished(seats, seat) if each.set_aside}
        waiting = (u for u in inbox.unread(seats, seat, waking=True) if u.id not in aside)
        from_person = any(load(seats, each.pos).person for each in waiting)
        return from_person and budget.spend(seats.team, seat.name, for_person=True)

    def _run(self, seat: Seat, earlier: Attempts, message: Message, team: str) -> Attempts | None:
        """Return the attempts, if this one failed."""
        node, job, short = self.node, self.job, short_id(earlier.message)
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
        stdin = msgspec.json.encode(message) + b"\n" if job.as_json else message.body.encode()
        try:
            run = Run(node.home, job.command, variables, stdin)
        except Exception:
            self._save(seat, earlier)
            raise
        with node.transaction():
            self._save(seat, msgspec.structs.replace(tried, running=run.process))
            mark(self._seats(), seat, State.noticed, [tried.message])
        failure = run.failure(
            job.timeout, lambda: time.monotonic() > (self.stop_by or float("inf"))
        )
        if failure is None:
            attempts.finish(self._seats(), seat, tried.message)
            self.say(f"{short} from {message.sender}: done.")
            return None
        if self.stopping():
            self._save(seat, earlier)
            self.say(f"{short}: interrupted; it is offered again at the next start.")
            return None
        tried.failure = failure
        self._save(seat, tried)
        self.say(f"{short}: the command {failure}, on attempt {tried.count} of {job.attempts}.")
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
            if sender and sender.is_open:  # relayd's own notes have none, so they start no ring
                tell(
                    team,
                    sender,
                    f"{seat.name} could not handle your message {short}",
                    f"It was set aside after {counted(tried.count, 'attempt')}; the last time, the "
                    f"command {tried.failure}.\nTo retry, run this on {self.node.name}: {retry}\n",
                )
        self.say(f"{short}: set aside. To offer it again: {retry}")
