"""The process's start and end. Errors are printed here, and nowhere else."""

import gc
import os
import sys

_INTERRUPTED = 130


def main() -> None:
    gc.disable()  # collecting during imports is a tenth of a short command's time
    code = _run()
    for stream in (sys.stdout, sys.stderr):
        try:  # noqa: SIM105 (contextlib is slow to import)
            stream.flush()
        except (OSError, AttributeError):
            pass
    os._exit(code)  # and tearing the interpreter down is another


def _run() -> int:
    try:
        if sys.argv[1:2] == ["send"]:
            from relayd_cli.resident import quick

            if given := quick.parse_plain(sys.argv[2:]):
                quick.send(given)
                return 0
        if sys.argv[1:] == ["mcp"]:
            from relayd_cli.resident.mcp_pipe import run_pipe

            run_pipe()
            return 0
        if sys.argv[1:2] == ["hook"] and len(sys.argv) == 4:
            from relayd_cli.resident.hook import run_hook

            return run_hook(*sys.argv[2:])
        from relayd_cli.root import run

        return run()
    except KeyboardInterrupt:
        return _INTERRUPTED
    except Exception as error:
        return report(error)


def report(error: Exception) -> int:
    from relayd.text import inert
    from relayd_auth.errors import RelaydError
    from relayd_cli.sandbox import explain_sandbox
    from relayd_sync.database import explain

    if os.environ.get("RELAYD_DEBUG"):
        raise error
    explained = explain_sandbox(error, sys.argv[1:]) or explain(error)
    explained = explained or RelaydError(
        f"Internal error: {error!r}",
        "Run `relayd verify` to check the store, and this again with RELAYD_DEBUG=1 for a report.",
    )
    print(inert(f"relayd: {explained.cause}\n{explained.next_step}".strip()), file=sys.stderr)
    return explained.exit_code
