"""This module holds the one exception tree. Each error names its cause and the next step."""

# A next step is text, mixed with actions that each interface may word in its own way. An action
# is a name and its words on the command line; `relayd.common.next_steps` lists them.
NextStep = tuple[str | tuple[str, str], ...]


class RelaydError(Exception):
    """Something failed that the caller did not cause."""

    exit_code = 1
    http_status = 500

    def __init__(self, cause: str, next_step: str | NextStep = "") -> None:
        super().__init__(cause)
        self.cause = cause
        self.step: NextStep = (next_step,) if isinstance(next_step, str) else next_step
        self.next_step = self.worded({})

    def worded(self, actions: dict[str, str]) -> str:
        """The next step, with these words for the actions that they name."""
        return "".join(part if isinstance(part, str) else actions.get(*part) for part in self.step)

    def with_cause(self, cause: str) -> "RelaydError":
        """The same kind of error, with the same next step."""
        error = type(self)(cause)
        error.step, error.next_step = self.step, self.next_step
        return error


class BadInput(RelaydError):
    exit_code = 2
    http_status = 400


class TooLarge(BadInput):
    http_status = 413


class NotFound(RelaydError):
    exit_code = 3
    http_status = 404


class Refused(RelaydError):
    exit_code = 4
    http_status = 403


class Unauthenticated(Refused):
    http_status = 401


class TimedOut(RelaydError):
    exit_code = 5
    http_status = 504


class Unreachable(RelaydError):
    """The other side is away, which is no fault of either side."""

    http_status = 503


class DiskFull(RelaydError):
    http_status = 507


def error_for_status(status: int) -> type[RelaydError]:
    kinds = (
        BadInput,
        TooLarge,
        NotFound,
        Refused,
        Unauthenticated,
        TimedOut,
        Unreachable,
        DiskFull,
    )
    return next((kind for kind in kinds if kind.http_status == status), RelaydError)
