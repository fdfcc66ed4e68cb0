"""The one exception tree. Each error names its cause and the next step."""


class RelaydError(Exception):
    """Something failed that the caller did not cause."""

    exit_code = 1
    http_status = 500

    def __init__(self, cause: str, next_step: str = "") -> None:
        super().__init__(cause)
        self.cause = cause
        self.next_step = next_step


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
