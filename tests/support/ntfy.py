"""A stand-in for an ntfy server, on loopback."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.processes import eventually


class Ntfy:
    """Use it in a `with`. It keeps what it accepts, and refuses all while `status` is not 200."""

    topic = "s3cret-topic"

    def __init__(self):
        self.received, self.refused, self.status = [], 0, 200
        ntfy = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                posted = json.loads(self.rfile.read(int(self.headers["content-length"])))
                if (status := ntfy.status) == 200:
                    ntfy.received.append(f"{posted.get('title', '')}\n{posted['message']}")
                else:
                    ntfy.refused += 1
                self.send_response(status)
                self.send_header("content-length", "2")
                self.end_headers()
                self.wfile.write(b"{}")

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"ntfy://127.0.0.1:{self._server.server_port}/{self.topic}?mode=private"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def configure(self, machine, more=""):
        """Have that node announce here, and not on the desktop."""
        with open(machine.home.config, "a") as file:
            file.write(f'[notify]\ncommand = []\nurls = ["{self.url}"]\n{more}\n')

    def wait_for(self, words, timeout=60):
        """Return the first announcement, as its title and text, that has these words."""
        return eventually(
            lambda: next((each for each in self.received if words in each), None),
            f"an announcement of {words!r}",
            timeout,
        )
