"""This module keeps the daemon's failing jobs in a file that any process can read."""

import msgspec

from relayd_sync.util.cache_files import read_cache


class JobFailure(msgspec.Struct):
    """This says why a job fails, and how often it has."""

    cause: str
    next_step: str
    count: int
    recovered: bool = False


class JobReport(msgspec.Struct):
    failures: dict[str, JobFailure] = {}  # by the job's name


def read_job_failures(path: str) -> dict[str, JobFailure]:
    return read_cache(path, JobReport).failures
