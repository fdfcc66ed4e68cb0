"""This module writes files that are private and never partly written."""

import os


def write_atomically(
    path: str | os.PathLike[str], content: bytes, *, mode: int = 0o600, durable: bool = True
) -> None:
    partial = f"{path}.{os.urandom(4).hex()}.partial"
    descriptor = os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
    try:
        with open(descriptor, "wb") as file:
            file.write(content)
            if durable:
                file.flush()
                os.fsync(descriptor)
        os.replace(partial, path)
    except BaseException:
        os.unlink(partial)
        raise
