"""A process with a harness's name, which runs commands and hooks as its children on request."""

import json
import sys
import uuid

from tests.support.processes import Result

_SCRIPT = """
import json, os, subprocess, sys
print(os.getpid(), flush=True)
for line in sys.stdin:
    argv, env, given, log = json.loads(line)
    if log:
        wrapped = ["sh", "-c", '"$@" 2>"$0.part"; echo $? >>"$0.part"; mv "$0.part" "$0"', log]
        child = subprocess.Popen([*wrapped, *argv], env=os.environ | env, stdin=subprocess.PIPE)
        child.stdin.write(given.encode())
        child.stdin.close()
        print(json.dumps([0, "", ""]), flush=True)
    else:
        ran = subprocess.run(argv, env=os.environ | env, input=given,
                             text=True, capture_output=True)
        print(json.dumps([ran.returncode, ran.stdout, ran.stderr]), flush=True)
"""


class Puppet:
    def __init__(self, machine, harness="claude", env=None, cwd=None, launcher=(), flags=()):
        self.machine, self.harness = machine, harness
        script = machine.folder / "puppets" / harness
        script.parent.mkdir(exist_ok=True)
        script.write_text(_SCRIPT)
        self.running = machine.spawn([*launcher, sys.executable, script, *flags], env, cwd)
        self.pid = int(self.running.stdout.readline())
        self.session = str(uuid.uuid4())

    def call(self, argv, stdin="", log=None):
        env = {"CLAUDE_CODE_SESSION_ID": self.session} if self.harness == "claude" else {}
        self.running.stdin.write(json.dumps([argv, env, stdin, log and str(log)]).encode() + b"\n")
        self.running.stdin.flush()
        code, out, err = json.loads(self.running.stdout.readline())
        return Result(code, out.encode(), err.encode())

    def run(self, *arguments, code=0, stdin="", log=None):
        """With `log` it runs in the background, and leaves its stderr and exit code there."""
        result = self.call([*self.machine.command, *arguments], stdin, log)
        assert code in (None, result.code), f"{arguments} exited {result.code}: {result.err}"
        return result

    def json(self, *arguments):
        return self.run(*arguments, "--json").json()

    def hook(self, event, log=None, **more):
        given = json.dumps({"session_id": self.session, **more})
        return self.run("hook", self.harness, event, stdin=given, log=log).out

    def exit(self):
        self.running.finish(b"")
