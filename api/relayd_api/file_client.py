"""This module holds the Python client's uploads and downloads."""

import hashlib
import io
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from functools import partial
from typing import Any

import httpx
import msgspec

from relayd.files import uploads
from relayd.files.operations import ListedFile
from relayd_api.client_wire import path_segment, request_arguments
from relayd_auth.errors import BadInput, RelaydError
from relayd_sync.files.reference import CHUNK_BYTES

FilePath = str | os.PathLike[str]
Attachable = FilePath | tuple[str, bytes]  # a path, or a name with its bytes


class FileClient:
    """This client moves the files of one team. It holds only a piece of each in memory."""

    def __init__(
        self, stream: Callable[..., AbstractContextManager[httpx.Response]], root: str
    ) -> None:
        self._stream, self._root = stream, root

    def upload_all(self, files: Sequence[Attachable]) -> list[str] | None:
        """The value for a request's `attach`. It is None for no files, as an older daemon needs."""
        given = [files] if isinstance(files, str | os.PathLike) else files
        uploads.check_count(len(given))
        for each in given:
            if not isinstance(each, tuple):
                uploads.size_of(os.fspath(each))
        return [self.upload(each) for each in given] or None

    def upload(self, file: Attachable) -> str:
        name = uploads.label(file[0] if isinstance(file, tuple) else os.fspath(file))
        with io.BytesIO(file[1]) if isinstance(file, tuple) else open(file, "rb") as source:
            if not source.seekable():
                raise BadInput(f"{name} is a pipe.", "Read it, and attach (name, bytes).")
            query = {"name": name, "sha256": hashlib.file_digest(source, "sha256").hexdigest()}
            size = source.seek(0, os.SEEK_END)
            source.seek(0)
            how: dict[str, Any] = {"params": query, "headers": {"content-length": str(size)}}
            pieces = iter(partial(source.read, CHUNK_BYTES), b"")
            with self._stream("POST", f"{self._root}/uploads", content=pieces, **how) as response:
                return str(msgspec.json.decode(response.read())["id"])

    def iter_bytes(
        self, message_id: str, name: str | None = None, *, timeout: float | None = None
    ) -> Iterator[bytes]:
        """Wait for an attachment, and give it in pieces. Its hash is checked at the end."""
        path, digest = f"{self._root}/files/{path_segment(message_id)}", hashlib.sha256()
        query = request_arguments("GET", {"name": name, "timeout": timeout})
        with self._stream("GET", path, **query) as response:
            for piece in response.iter_bytes():
                digest.update(piece)
                yield piece
        if response.headers["etag"] != f'"{digest.hexdigest()}"':
            raise RelaydError("The file does not match its hash.", "Run `relayd verify` there.")

    def download(
        self,
        message_id: str,
        name: str | None = None,
        *,
        to: FilePath,
        timeout: float | None = None,
    ) -> None:
        """Write an attachment to a path. It appears whole or not at all."""
        part = os.path.join(os.path.dirname(to), f".relayd-{os.urandom(8).hex()}.part")
        with open(part, "xb") as file:
            try:
                file.writelines(self.iter_bytes(message_id, name, timeout=timeout))
                file.flush()
                os.replace(part, to)
            except BaseException:
                os.unlink(part)
                raise

    def list(self, limit: int | None = None) -> list[ListedFile]:
        query = request_arguments("GET", {"limit": limit})
        with self._stream("GET", f"{self._root}/files", **query) as response:
            return msgspec.json.decode(response.read(), type=list[ListedFile])
