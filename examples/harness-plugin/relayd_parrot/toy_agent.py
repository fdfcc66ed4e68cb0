"""Parrot is a toy agent. It repeats each line written to ~/.parrot/PID.pipe, and runs hooks."""

import json
import os
import subprocess
import uuid
from contextlib import suppress
from pathlib import Path


def main() -> None:
    folder, session = Path.home() / ".parrot", str(uuid.uuid4())
    folder.mkdir(exist_ok=True)
    file, pipe = folder / "settings.json", folder / f"{os.getpid()}.pipe"
    settings = json.loads(file.read_bytes()) if file.exists() else {}
    hooks = {} if settings.get("hooksOff") else settings.get("hooks", {})

    def run_hooks(event: str, **fields: str) -> None:
        stdin = json.dumps({"session_id": session, "cwd": os.getcwd(), **fields})
        for group in hooks.get(event, []):
            for hook in group["hooks"]:
                subprocess.run(hook["command"], shell=True, input=stdin, text=True)

    pipe.unlink(missing_ok=True)
    os.mkfifo(pipe, 0o600)
    # It is opened for writing too, so that it does not end when a writer closes it.
    with suppress(KeyboardInterrupt), open(os.open(pipe, os.O_RDWR), encoding="utf-8") as prompts:
        run_hooks("SessionStart")
        for prompt in map(str.strip, prompts):
            run_hooks("UserPromptSubmit", prompt=prompt)
            print("Parrot says:", prompt.upper() if settings.get("loud") else prompt, flush=True)
            run_hooks("Stop")
    pipe.unlink()
