# ruff: noqa: RUF001
"""A scripted agent with a screen like Claude Code's. `Tmux.agent` starts it.

In the folder that it is given, it logs `received` and `submitted`, and obeys `switches`:

busy, dialog     show that state; Enter at a dialog is logged as the line "APPROVED"
placeholder      dim text in the empty composer
fast_enter       seconds after other input within which Enter is a newline
ignore_enter     Enter only turns a spinner
swallow          Enter empties the composer and submits nothing
chip             any paste shows as a chip, as one of over three lines always does
dialog_on_paste  a dialog opens as a paste arrives
garbled          a screen that nobody knows
prompt           the composer's first two characters
turn             seconds for which it is busy after a line
"""

import codecs
import json
import os
import re
import select
import signal
import sys
import termios
import time
import tty
from pathlib import Path

TOKEN = re.compile(r"\x1b\[200~(.*?)\x1b\[201~|(?!\x1b\[2)(.)", re.S)


class Agent:
    def __init__(self, folder):
        self.folder = folder
        self.switches, self.transcript = {}, []
        self.text = self.shown = self.drawn = ""
        self.last_input = self.busy_until = self.spins = self.chips = 0

    def log(self, name, data):
        with open(self.folder / name, "ab") as file:
            file.write(data)

    def paste(self, text):
        if self.switches.get("dialog_on_paste"):
            self.switches["dialog"] = True
        text = text.replace("\r", "\n")
        self.text += text
        if self.switches.get("chip") or text.count("\n") > 2:
            self.chips += 1
            text = f"[Pasted text #{self.chips} +{len(text.splitlines()) - 1} lines]"
        self.shown += text

    def key(self, key):
        if key in "\x03\x04":
            sys.exit()
        elif key == "\x1a":
            os.kill(os.getpid(), signal.SIGSTOP)
        elif key == "\x15":
            self.text = self.shown = ""
        elif key == "\r":
            self.enter()
        elif key.isprintable():
            self.paste(key)

    def enter(self):
        if self.switches.get("dialog"):
            self.log("submitted", b'"APPROVED"\n')
        elif self.switches.get("ignore_enter"):
            self.spins += 1
        elif time.monotonic() - self.last_input < self.switches.get("fast_enter", 0):
            self.text, self.shown = self.text + "\n", self.shown + "\n"
        elif self.text:
            if not self.switches.get("swallow"):
                self.log("submitted", json.dumps(self.text.strip()).encode() + b"\n")
                self.transcript += [*wrap("❯ ", self.text.strip()), "", "● Done.", ""]
                self.busy_until = time.monotonic() + self.switches.get("turn", 0)
            self.text = self.shown = ""

    def draw(self):
        on, (width, height) = self.switches.get, os.get_terminal_size()
        busy = on("busy") or time.monotonic() < self.busy_until
        composer = wrap(on("prompt", "❯\xa0"), self.shown)
        column, up = len(composer[-1]), 2
        if on("placeholder") and not self.shown:
            composer[0] += '\x1b[7mT\x1b[0;2mry "fix the tests"\x1b[0m'
        footer = f"  {'esc to interrupt' if busy else '? for shortcuts'} {'.' * self.spins}"
        rows = ["─" * width, *composer, "─" * width, footer]
        if on("dialog"):
            rows = ["─" * width, " Do you want to proceed?", " ❯ 1. Yes", "   2. No", ""]
        if on("garbled"):
            rows = ["Something else", "", "", ">"]
        rows = [*self.transcript, *rows][-height:]
        frame = (
            "\x1b[H\x1b[K" + "\r\n\x1b[K".join(rows) + f"\x1b[J\x1b[{len(rows) - up};{column + 1}H"
        )
        frame += f"\x1b]2;fake {on('version')}\x07"
        if frame != self.drawn:
            self.drawn = frame
            sys.stdout.buffer.write(frame.encode())
            sys.stdout.flush()

    def run(self):
        pending, decoder = "", codecs.getincrementaldecoder("utf-8")("replace")
        while True:
            switches = json.loads((self.folder / "switches").read_text())
            if switches["version"] != self.switches.get("version"):
                self.switches = switches
            self.draw()
            if select.select([0], [], [], 0.05)[0]:
                if not (data := os.read(0, 65536)):
                    return
                self.log("received", data)
                pending += decoder.decode(data)
                while token := TOKEN.match(pending):
                    pending = pending[token.end() :]
                    self.key(token[2]) if token[2] else self.paste(token[1])
                    self.last_input = time.monotonic()


def wrap(prompt, text):
    width = os.get_terminal_size().columns - 3
    lines = text.split("\n")
    rows = [line[at : at + width] for line in lines for at in range(0, len(line) or 1, width)]
    return [prompt + rows[0], *(f"  {row}" for row in rows[1:])]


if __name__ == "__main__":
    agent = Agent(Path(sys.argv[1]))
    agent.log("received", b"")
    agent.log("submitted", b"")
    agent.log("pid", str(os.getpid()).encode())
    cooked = termios.tcgetattr(0)
    tty.setraw(0)
    os.write(1, b"\x1b[?2004h")
    try:
        agent.run()
    except SystemExit:
        termios.tcsetattr(0, termios.TCSANOW, cooked)
