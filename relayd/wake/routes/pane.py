"""This route types into an agent's pane. Every write follows a look that allows it."""

import hashlib
import os
import re
import time
from collections.abc import Callable
from contextlib import suppress

from relayd.common.home import Home
from relayd.common.locks import is_locked, locked
from relayd.seats.bindings import Binding
from relayd.seats.health import Presence
from relayd.terminals import VerifiedPane, locate
from relayd.wake import gate, transcripts
from relayd.wake.notice_text import NOTICE_PREFIX
from relayd.wake.route import DeliveryResult, RouteProbe, WakeRoute
from relayd_auth.errors import RelaydError

MAX_BYTES = 16 * 1024
SCREEN_TIMEOUT_S = 4.0  # for the screen to answer a paste or an Enter
_BURST_S = 0.6  # an Enter this long after a paste is no longer taken as part of it
_ENTERS = 3
_ROWS_BESIDE_TEXT = 10  # that an agent keeps for its own rules, footer and hints
_NOTICE_LENGTH = 300
_SAMPLE = 40  # characters that are enough to know a text by
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_SHOWS: dict[gate.ScreenState, tuple[str, Presence | None]] = {
    "idle": ("an idle {}", "idle"),
    "draft": ("{} with a half-typed prompt", "idle"),
    "busy": ("a busy {}", "thinking"),
    "dialog": ("{} at a dialog", "waiting"),
    "unrecognised": ("a screen that is not recognised", None),
}


class _PaneSnapshot:
    """A snapshot is one verified look at the pane."""

    def __init__(self, home: Home, binding: Binding) -> None:
        self.at: VerifiedPane = locate(home, binding)
        described = gate.screen_rules(home)
        self.reading = gate.read(self.at.screen, binding.harness, described)
        self.rules = described.get(self.reading.harness or "")
        self.state = self.reading.state
        self.typed = _squeezed(self.reading.typed or "")
        self.rows = (self.reading.typed or "").count("\n")

    def allows(self, state: gate.ScreenState) -> bool:
        return self.state == state and self.at.in_foreground and not self.at.screen.blocked

    def holds(self, text: str) -> bool:
        """The composer has this text and nothing else. Of a long one it shows only the end."""
        wanted = _squeezed(text)
        scrolled = self.rows > 0 and len(self.typed) >= _SAMPLE and wanted.endswith(self.typed)
        return self.typed == wanted or scrolled or self.reading.is_chip

    def escaped(self, text: str) -> str:
        return re.sub(self.rules.escape, r"\\\g<0>", text) if self.rules else text

    def is_small(self) -> bool:
        """Whether a whole notice would push part of the composer off the screen."""
        rows = self.at.screen.text.splitlines()
        width = max(map(len, rows), default=0)  # the composer's rule or box spans the pane
        return (len(rows) - _ROWS_BESIDE_TEXT) * width < _NOTICE_LENGTH

    def echoes(self, part: str) -> int:
        """How often this stands outside the composer."""
        return _squeezed(self.at.screen.text).count(part) - self.typed.count(part)

    def __str__(self) -> str:
        if not self.at.in_foreground:
            return f"the agent is suspended or in the background of {self.at}"
        if self.at.screen.blocked:
            return f"{self.at} {self.at.screen.blocked}"
        return f"{self.at} shows {_SHOWS[self.state][0].format(self.reading.label)}"


class PaneRoute(WakeRoute):
    name = "pane"
    kind = "pane"

    def probe(self, home: Home, binding: Binding) -> RouteProbe | None:
        if binding.pane is None:
            return None
        try:
            sight = _PaneSnapshot(home, binding)
            if sight.state == "unrecognised":  # it may have been caught half drawn
                time.sleep(0.1)
                sight = _PaneSnapshot(home, binding)
        except RelaydError as error:
            return RouteProbe(usable=False, evidence=error.cause.rstrip("."), fix=error.next_step)
        evidence, fix = str(sight), None
        if not sight.at.in_foreground:
            fix = "Resume the agent with `fg` in that pane."
        elif sight.state == "unrecognised":
            how = f"describe it under [harness.{binding.harness or 'NAME'}.screen] in {home.config}"
            if binding.harness is None:  # nothing says that its screen ought to be known
                return RouteProbe(usable=False, evidence=f"{evidence} ({how})")
            fix = f"Return the agent to its prompt, or {how}."
        elif sight.state != "dialog" and _is_stuck(home, binding, sight):
            evidence = f"relayd's line is in the composer of {sight.at}, not submitted"
            fix = "Press Enter in that pane, or clear the line."
        return RouteProbe(
            usable=fix is None,
            evidence=evidence,
            presence=_SHOWS[sight.state][1] if sight.at.in_foreground else None,
            hold=fix is None and not sight.allows("idle"),
            fix=fix,
            brief=sight.is_small(),
            may_pass=sight.at.in_foreground and sight.state == "unrecognised",
            harness=None if binding.harness else sight.reading.harness,
        )

    def deliver(self, home: Home, binding: Binding, text: str) -> DeliveryResult:
        text = _pasteable(text)
        if not text or text[0] in "/!":
            return DeliveryResult(
                "failed", "a text that is empty, or starts with / or !, is not typed"
            )
        if len(text.encode()) > MAX_BYTES:
            return DeliveryResult("failed", f"a text of over {MAX_BYTES} bytes is not typed")
        record = _delivery_file(home, binding)
        os.makedirs(os.path.dirname(record), exist_ok=True)
        with locked(record):
            try:
                before = _PaneSnapshot(home, binding)
                if not before.allows("idle"):
                    return DeliveryResult("held", str(before))
                _write_record(home, binding, _unentered(text))
                text = before.escaped(text)
                before.at.terminal.paste(before.at.pane, text)
            except RelaydError as error:
                return DeliveryResult("failed", error.cause.rstrip("."))
            try:
                return _submit(home, binding, text, before)
            except RelaydError as error:
                return DeliveryResult("sent", error.cause.rstrip("."))

    def resume(self, home: Home, binding: Binding, text: str) -> None:
        """Press the Enter that was kept back, once the composer is seen to hold just this text."""
        text, record = _pasteable(text), _delivery_file(home, binding)
        if _read_record(home, binding) != _unentered(text):
            return
        with locked(record), suppress(RelaydError):
            now = _PaneSnapshot(home, binding)
            is_ours = now.allows("draft") and now.typed == _squeezed(now.escaped(text))
            if is_ours and _read_record(home, binding) == _unentered(text):
                _submit(home, binding, now.escaped(text), now)

    def was_taken(self, home: Home, binding: Binding, mark: str) -> bool:
        """Not by the scrollback: a redraw can leave an old composer there, with the text in it."""
        if transcripts.contains_mark(binding, mark):
            return True
        try:
            now = _PaneSnapshot(home, binding)
        except RelaydError:
            return False
        is_read = now.at.in_foreground and now.state != "unrecognised"
        return is_read and now.reading.typed is not None and now.echoes(_squeezed(mark)) > 0


def _submit(home: Home, binding: Binding, text: str, before: _PaneSnapshot) -> DeliveryResult:
    def watch(until: Callable[[_PaneSnapshot], bool]) -> _PaneSnapshot:
        deadline, pause = time.monotonic() + SCREEN_TIMEOUT_S, 0.01
        while not until(sight := _PaneSnapshot(home, binding)) and time.monotonic() < deadline:
            time.sleep(pause)
            pause = min(pause * 1.5, 0.2)
        return sight

    def is_ready(sight: _PaneSnapshot) -> bool:
        return sight.allows("draft") and sight.holds(text)

    def is_taken(sight: _PaneSnapshot) -> bool:
        """A composer that empties proves nothing alone: the text may have been thrown away."""
        if sight.state == "unrecognised" or sight.holds(text) or head in sight.typed:
            return False
        started = sight.state == "busy" and sight.reading.typed == ""
        return started or any(sight.echoes(part) > before.echoes(part) for part in parts)

    sight = watch(is_ready)
    if before.rules and before.rules.enter_pause_s:
        time.sleep(before.rules.enter_pause_s)
        sight = watch(is_ready)
    head = _squeezed(text)[:_SAMPLE]
    parts = {head, _squeezed(text)[-_SAMPLE:], sight.typed[:_SAMPLE] or head}
    is_entered = False
    for _ in range(_ENTERS):
        if not is_ready(sight):
            break
        is_entered = True
        _write_record(home, binding, "")
        sight.at.terminal.press(sight.at.pane, ["Enter"])

        def became_newline(now: _PaneSnapshot, rows: int = sight.rows) -> bool:
            return is_ready(now) and now.rows > rows

        sight = watch(lambda now: is_taken(now) or became_newline(now))
        if is_taken(sight):
            return DeliveryResult("taken")
        if not became_newline(sight):  # that Enter may yet be read, so there is no other
            break
        time.sleep(_BURST_S)
        sight = _PaneSnapshot(home, binding)
    if sight.holds(text) or head in sight.typed:
        if is_entered or sight.reading.is_chip or not text.startswith(NOTICE_PREFIX):
            _write_record(home, binding, _digest(sight.typed))
        return DeliveryResult("sent", f"the text is in the composer of {sight.at}, not submitted")
    return DeliveryResult("sent", f"the text was not seen to be taken: {sight}")


def _is_stuck(home: Home, binding: Binding, sight: _PaneSnapshot) -> bool:
    record = _delivery_file(home, binding)
    if not sight.typed or is_locked(record):
        return False
    if (sight.reading.typed or "").lstrip().startswith(NOTICE_PREFIX):
        return True
    # A chip does not say whose paste it stands for.
    return _read_record(home, binding) == _digest(sight.typed)


def _read_record(home: Home, binding: Binding) -> str:
    with suppress(FileNotFoundError), open(_delivery_file(home, binding)) as file:
        return file.read()
    return ""


def _write_record(home: Home, binding: Binding, content: str) -> None:
    with open(_delivery_file(home, binding), "w") as file:
        file.write(content)


def _unentered(text: str) -> str:
    """The record of a text that was pasted, and for which Enter has not been pressed."""
    return f"pasted {_digest(text)}"


def _delivery_file(home: Home, binding: Binding) -> str:
    """Locked during a delivery, and then a digest of what that left in the composer.

    It is named for the agent's process, which stays the same when its pane moves.
    """
    return os.path.join(home / "panes", str(binding.agent.pid))


def _pasteable(text: str) -> str:
    """An escape could end the paste, and make keys of the rest."""
    text = _CONTROLS.sub("\ufffd", text.replace("\r\n", "\n")).expandtabs(4).strip()
    # Enter would complete a last word such as @file, or continue a line that ends in a backslash.
    return text + " " if re.search(r"(?:\s[@$#/:]\S*|\\)\Z", text) else text


def _squeezed(text: str) -> str:
    """Without what wrapping adds: spaces, and the bars of a box."""
    return re.sub(r"[\s│┃]", "", text)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
