"""A STAND-IN for herdr: its documented socket methods, answered from the panes of a tmux."""

import json
import os
import socketserver
import string
import threading
from contextlib import contextmanager

_KEYS = {
    **{key: key for key in string.ascii_lowercase + string.digits},
    **{key: key.title() for key in ("enter", "tab", "space", "up", "down", "left", "right")},
    **{f"ctrl+{key}": f"C-{key}" for key in string.ascii_lowercase},
    "esc": "Escape",
    "backspace": "BSpace",
}


@contextmanager
def herdr_stand_in(tmux, panes):
    """Yield the socket. `panes` maps herdr's ids to tmux's, and may be changed meanwhile."""

    def answer(method, pane_id=None, **params):
        if method == "pane.list":
            return {"panes": [{"pane_id": each} for each in panes]}
        pane = panes[pane_id]
        if method == "pane.process_info":
            return {"process_info": {"shell_pid": int(tmux.show(pane, "pane_pid"))}}
        if method == "pane.read":
            return {"read": {"text": tmux("capture-pane", "-pe", "-t", pane).replace("\n", "\r\n")}}
        if method == "pane.send_text":
            tmux.type(pane, params["text"])
        elif method == "pane.send_keys":
            tmux.type(pane, "", *(_KEYS[key] for key in params["keys"]))
        else:
            tmux({"pane.close": "kill-pane"}[method], "-t", pane)
        return {"type": "ok"}

    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            request = json.loads(self.rfile.readline())
            try:
                reply = {"result": answer(request["method"], **request["params"])}
            except KeyError as missing:
                reply = {"error": {"code": "not_found", "message": f"{missing} not found"}}
            self.wfile.write(json.dumps({"id": request["id"], **reply}).encode() + b"\n")

    path = f"{tmux.socket}.herdr"
    with socketserver.UnixStreamServer(path, Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield path
        finally:
            server.shutdown()
            os.unlink(path)
