"""A Chromium window in which only the front tab is visible, as on a desktop.

Playwright makes every tab believe that it has the focus, so this speaks the DevTools protocol.
"""

import json
import subprocess

from tests.support.browser import _FLAGS
from tests.support.processes import eventually, program


class Window:
    """It runs as a user of `machine`, and ends with it."""

    def __init__(self, machine):
        flags = ["--headless", "--no-sandbox", "--no-first-run", "--remote-debugging-pipe"]
        profile = f"--user-data-dir={machine.folder / 'chromium'}"
        # Chromium reads commands on descriptor 3, and answers on 4.
        piped = ["/bin/sh", "-c", 'exec "$@" 3<&0 4>&1 >/dev/null', "sh", program("chromium")]
        argv = [*piped, *flags, *_FLAGS, profile, "about:blank"]
        self._chromium = machine.spawn(argv, stderr=subprocess.DEVNULL)

    def ask(self, method, session=None, **params):
        command = {"id": 1, "method": method, "params": params}
        command |= {"sessionId": session} if session else {}
        self._chromium.stdin.write(json.dumps(command).encode() + b"\0")
        self._chromium.stdin.flush()
        while "id" not in (answer := self._receive()):
            pass
        return answer.get("result", {})  # there is none while a tab changes its page

    def _receive(self):
        message = bytearray()
        while (byte := self._chromium.stdout.read(1)) != b"\0":
            assert byte, "Chromium has ended"
            message += byte
        return json.loads(message)

    def open(self, url):
        """Open a page in front, which hides the other tabs, and wait until it is live."""
        tab = Tab(self, self.ask("Target.createTarget", url=url)["targetId"])
        if url != "about:blank":
            tab.wait_for("document.body?.dataset.live === 'on'")
        return tab

    def close(self):
        self._chromium.kill()


class Tab:
    def __init__(self, window, target):
        self._window, self._target = window, target
        attached = window.ask("Target.attachToTarget", targetId=target, flatten=True)
        self._session = attached["sessionId"]

    def evaluate(self, script):
        how = {"expression": script, "returnByValue": True}
        answer = self._window.ask("Runtime.evaluate", self._session, **how)
        return answer.get("result", {}).get("value")

    def wait_for(self, script, timeout=30):
        return eventually(lambda: self.evaluate(script), script, timeout)

    def bring_to_front(self):
        self._window.ask("Target.activateTarget", targetId=self._target)
