"""This module runs a scripted stand-in for an agent.

It is woken through its pane, as a real one may be.
"""

import os
import select
import sys
import textwrap
import time
import tty

from relayd.common.home import Home
from relayd.mail import inbox
from relayd.mail.messages import Message
from relayd.mail.sending import Draft, send
from relayd.rooms import directory, posts
from relayd.seats.caller import Actor, Caller, identify
from relayd.seats.manage import RELAYD
from relayd.store.node import Node
from relayd_cli.demo.script import CONVERSATION, ROOM, answer_to

SCREEN = """
[harness.stand-in.screen]
label = "scripted stand-in"
composer = '^─+\\n(?P<text>>>.*\\n(?:  .*\\n)*)─+$'
margin = '>> ?|  '
busy = ['^Thinking']
dialog = ['^Shall I go ahead']
"""
_THINKING_S = 2.5
_PASTE_MARKS = ("\x1b[200~", "\x1b[201~")


class StandIn:
    def __init__(self, node: Node) -> None:
        self._node = node
        self._has_lines = True
        self._transcript = ["A scripted stand-in for an agent. No model is behind it.", ""]

    def _actor(self) -> Actor:
        return identify(self._node, Caller(pid=os.getpid()))

    def draw(self, typed: str = "", footer: str = "Ready") -> None:
        width, height = os.get_terminal_size()
        first, *rest = textwrap.wrap(typed, width - 4) or [""]
        composer = [f">> {first}", *(f"  {row}" for row in rest)]
        rows = [*self._transcript, "─" * width, *composer, "─" * width, footer][-height:]
        cursor = f"\x1b[{len(rows) - 2};{len(composer[-1]) + 1}H"
        print("\x1b[H\x1b[K" + "\r\n\x1b[K".join(rows) + "\x1b[J" + cursor, end="", flush=True)

    def _think(self, about: str) -> None:
        self._transcript = [*self._transcript, *textwrap.wrap(f"* {about}", 76), ""][-100:]
        self.draw(footer="Thinking")
        time.sleep(_THINKING_S)

    def _answer(self, message: Message) -> None:
        actor = self._actor()
        if message.sender == RELAYD:  # it was launched into a room
            for room in directory.rooms_of(self._node, actor.team.id):
                if room.id.hex()[:12] in message.subject:
                    posts.post(actor, room, "Hello. I am a scripted stand-in, just launched.")
        elif message.person and message.room:
            room = directory.find_room(self._node, message.room)
            posts.post(actor, room, answer_to(message, actor.address))
        elif message.person:
            body = answer_to(message, actor.address)
            send(actor, Draft(to=message.sender, body=body, reply_to=message.id))

    def _take_a_turn(self, prompt: str) -> None:
        self._think(prompt)
        for message in list(inbox.unread_messages(self._actor())):
            self._answer(message)
            inbox.mark_read(self._actor(), [message.id])

    def _say_its_line(self) -> None:
        room, actor = directory.find_room(self._node, ROOM), self._actor()
        said = {post.body for post in posts.latest(self._node, room, 0)}
        speaker, line = next((each for each in CONVERSATION if each[1] not in said), ("", ""))
        self._has_lines = bool(line)
        if speaker == actor.address:
            self._think(f"Writing in {ROOM}")
            posts.post(actor, room, line)

    def run(self) -> None:
        typed = ""
        while True:
            self.draw(typed)
            if select.select([0], [], [], 1.0)[0]:
                keys = os.read(0, 65536).decode(errors="replace")
                if not keys or "\x03" in keys or "\x04" in keys:
                    return
                for mark in _PASTE_MARKS:
                    keys = keys.replace(mark, "")
                typed += keys
                if keys == "\r":
                    self._take_a_turn(typed)
                    typed = ""
            elif self._has_lines and not typed:
                self._say_its_line()


if __name__ == "__main__":
    tty.setraw(0)
    print("\x1b[?2004h", end="")
    stand_in = StandIn(Node.open(Home(os.environ["RELAYD_HOME"])))
    if "--at-a-dialog" in sys.argv:
        stand_in.draw(footer="Shall I go ahead and deploy? Press any key.")
        os.read(0, 1)
    stand_in.run()
