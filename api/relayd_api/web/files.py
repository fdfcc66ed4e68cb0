"""These routes take, preview and give attachments. None is served as a type that could run."""

import asyncio
import codecs
import re

import msgspec
from starlette.requests import Request
from starlette.responses import FileResponse, HTMLResponse, Response
from starlette.routing import Route

from relayd.files.attachments import Attachment, attachments_of
from relayd.files.demands import is_demanded
from relayd.files.fetching import ask_for, await_file
from relayd.files.operations import find_files
from relayd.files.states import describe
from relayd.store.node import Node
from relayd_api.routes.files import UploadQuery, receive_upload
from relayd_api.web.page_request import PageRequest
from relayd_api.web.render import render, url
from relayd_auth.errors import NotFound
from relayd_sync.files.reference import CHUNK_BYTES
from relayd_sync.files.store import FileStore

_PREVIEW_BYTES, _PREVIEW_LINES = 2000, 12
_MAX_IMAGE_BYTES = 20 * 2**20
_DOWNLOAD_WAIT_S = 30
# The bytes decide, never the name. SVG can hold a script, so it is shown as text.
_IMAGE_SIGNATURES = {
    "image/png": rb"\x89PNG\r\n\x1a\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"RIFF....WEBP",
}


class FileQuery(msgspec.Struct):
    name: str
    sha256: str = ""  # A task may have had several files of one name.


def _find(call: PageRequest, node: Node) -> tuple[bytes, Attachment]:
    asked = call.query(FileQuery)
    team, every = find_files(node, call.caller(), call.path["id"])
    if asked.sha256:
        query = "SELECT pos FROM attachments WHERE sha256 = ? AND team = ? AND name = ? LIMIT 1"
        sha256 = bytes.fromhex(asked.sha256) if re.fullmatch("[0-9a-f]{64}", asked.sha256) else b""
        every = attachments_of(node, node.db.value(query, sha256, team, asked.name))
    if found := next((each for each in every if each.name == asked.name), None):
        return team, found
    raise NotFound("That file is not here, or was erased.", "Ask its sender, if you need it.")


def _start_of(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read(_PREVIEW_BYTES)


def _image_type(start: bytes) -> str | None:
    return next((k for k, v in _IMAGE_SIGNATURES.items() if re.match(v, start, re.DOTALL)), None)


def _as_text(start: bytes) -> str:
    """Return "" for a binary file. A character that the end cuts in two is left out."""
    is_wide = start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = codecs.getincrementaldecoder("utf-16" if is_wide else "utf-8-sig")("replace").decode(
        start
    )
    is_binary = "\0" in text or text.count("\ufffd") > len(text) / 10
    return "" if is_binary else text.replace("\r\n", "\n")


async def _upload(request: Request) -> Response:
    call = PageRequest(request)
    return await receive_upload(call.runtime, request, call.query(UploadQuery), call.team)


async def _preview(request: Request) -> Response:
    """A POST first asks other nodes for the file."""
    call = PageRequest(request)
    team, attachment = await call.store.read(lambda node: _find(call, node))
    sha256 = attachment.file.sha256
    if request.method == "POST":
        await call.store.write(lambda node: ask_for(node, team, [attachment]))
    file, is_asked_for = await call.store.read(
        lambda node: (describe(node, attachment), is_demanded(node, sha256))
    )
    path = FileStore(call.runtime.home.files).path(sha256)
    start = await asyncio.to_thread(_start_of, path) if file.state == "here" else b""
    is_image = _image_type(start) and file.size <= _MAX_IMAGE_BYTES
    lines = _as_text(start).splitlines(keepends=True)
    html = render(
        "file_preview.html",
        file=file,
        is_asked_for=is_asked_for,
        image=is_image and f"{url('files', call.path['id'])}?{request.url.query}",
        text="".join(lines[:_PREVIEW_LINES]),
        is_cut=len(lines) > _PREVIEW_LINES or file.size > len(start),
    )
    return HTMLResponse(html)


async def _download(request: Request) -> Response:
    call = PageRequest(request)
    team, attachment = await call.store.read(lambda node: _find(call, node))
    path = await await_file(call.runtime, team, attachment, _DOWNLOAD_WAIT_S)
    kind = _image_type(await asyncio.to_thread(_start_of, path)) or "application/octet-stream"
    response = FileResponse(path, media_type=kind, filename=attachment.name)
    response.chunk_size = CHUNK_BYTES
    return response


FILE_ROUTES = [
    Route("/uploads/{team}", _upload, methods=["POST"]),
    Route("/files/{id}", _download),
    Route("/files/{id}/preview", _preview, methods=["GET", "POST"]),
]
