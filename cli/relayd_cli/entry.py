"""This module starts and ends the process. Errors are printed here, and nowhere else."""

import gc
import os
import sys

from relayd_cli.streams import prepare_streams

_INTERRUPTED = 130


def main() -> None:
    gc.disable()  # collecting during imports is a tenth of a short command's time
    prepare_streams()
    code = _run()
    for stream in (sys.stdout, sys.stderr):
        try:  # noqa: SIM105 (contextlib is slow to import)
            stream.flush()
        except OSError:
            pass
    os._exit(code)  # and tearing the interpreter down is another


def _run() -> int:
    try:
        if sys.argv[1:2] == ["send"]:
            from relayd_cli.ipc import fast_send

            if fast_send.send_plain(sys.argv[2:]):
                return 0
        if sys.argv[1:] in (["mcp"], ["mcp", "--compact"]):
            from relayd_cli.ipc.mcp_pipe import run_pipe

            run_pipe(compact="--compact" in sys.argv)
            return 0
        if sys.argv[1:2] == ["hook"] and len(sys.argv) == 4:
            from relayd_cli.ipc.hook import run_hook

            return run_hook(*sys.argv[2:])
        from relayd_cli.root import run

        # httpx would load its own command line, with rich and Pygments, which takes 4 MB.
        sys.modules["httpx._main"] = None  # type: ignore[assignment]
        code = run()
        _warn_of_old_daemon()
        return code
    except KeyboardInterrupt:
        return _INTERRUPTED
    except Exception as error:
        return print_error(error)


def _warn_of_old_daemon() -> None:
    """Only after a command that has opened the store, and so may have migrated it."""
    if "relayd.store.node" in sys.modules and sys.argv[1:2] not in (
        ["send"],
        ["status"],
        ["doctor"],
    ):
        from relayd.common.home import Home
        from relayd.daemon.record import version_warning

        if warning := version_warning(Home.from_environment()):
            print(warning, file=sys.stderr)


def print_error(error: Exception) -> int:
    from relayd.common.text import escape_controls
    from relayd_auth.errors import RelaydError
    from relayd_cli.sandbox import explain_sandbox
    from relayd_sync.storage.database import explain

    if os.environ.get("RELAYD_DEBUG"):
        raise error
    explained = explain_sandbox(error, sys.argv[1:]) or explain(error)
    explained = explained or RelaydError(
        f"Internal error: {error!r}",
        "Run `relayd verify` to check the store, and this again with RELAYD_DEBUG=1 for a report.",
    )
    print(
        escape_controls(f"relayd: {explained.cause}\n{explained.next_step}".strip()),
        file=sys.stderr,
    )
    return explained.exit_code
