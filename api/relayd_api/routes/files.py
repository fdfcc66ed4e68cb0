"""These routes take and give the bytes of attachments, a piece at a time."""

import asyncio
from collections.abc import Callable
from typing import Annotated

import msgspec
from starlette.requests import Request as HttpRequest
from starlette.responses import FileResponse, Response

from relayd.common.schema_types import Request
from relayd.daemon.runtime import Runtime
from relayd.files import operations, pruning, uploads
from relayd.files.fetching import await_file
from relayd.files.quota import require_room
from relayd.mail.requests import WaitSeconds
from relayd.store.node import Node
from relayd.tasks.own_node import in_thread
from relayd.teams.directory import Team
from relayd_api.calls import ApiCall, json_response, route
from relayd_auth.errors import BadInput
from relayd_sync.files.reference import CHUNK_BYTES
from relayd_sync.files.store import FileStore

_BYTES = "application/octet-stream"


class UploadQuery(Request):
    name: Annotated[str, msgspec.Meta(min_length=1, description="The label that readers see.")]
    sha256: Annotated[
        str | None,
        msgspec.Meta(description="In hex. A granted key must give it, so that it is signed."),
    ] = None


class Upload(msgspec.Struct):
    id: str  # for the `attach` of a request
    name: str
    size: int
    sha256: str


class DownloadQuery(Request):
    name: Annotated[str | None, msgspec.Meta(description="Needed if there are several.")] = None
    timeout: WaitSeconds = 30


async def upload_file(call: ApiCall) -> Response:
    asked = call.query(UploadQuery)
    if call.key and not asked.sha256:
        raise BadInput("The signature does not cover the file.", "Give its sha256 in the query.")
    return await receive_upload(call.runtime, call.request, asked, call.team)


async def receive_upload(
    runtime: Runtime, request: HttpRequest, asked: UploadQuery, team: Callable[[Node], Team]
) -> Response:
    declared = int(request.headers.get("content-length", 0))
    uploads.check_size(asked.name, declared)

    def check(node: Node) -> None:
        team(node).require_membership()
        known = {sha256.hex() for sha256 in FileStore(node.home.files).whole_files()}
        require_room(node, declared, declared if (asked.sha256 or "").lower() in known else 0)

    await runtime.store.read(check)
    with FileStore(runtime.home.files).writer() as writer:
        pending, checked = bytearray(), max(declared, uploads.ROOM_STEP_BYTES)
        async for piece in request.stream():
            pending += piece
            if len(pending) >= CHUNK_BYTES:
                await asyncio.to_thread(writer.write, bytes(pending))
                pending.clear()
            if writer.size > checked:
                checked += uploads.ROOM_STEP_BYTES
                await runtime.store.read(lambda node: require_room(node, writer.size))
        writer.write(bytes(pending))
        if asked.sha256 and asked.sha256.lower() != writer.sha256().hex():
            raise BadInput("The bytes do not match the sha256 that was given.", "Send them again.")
        if writer.size > declared:
            await runtime.store.read(lambda node: require_room(node, writer.size))
        file = await asyncio.to_thread(writer.finish)
    made = await runtime.store.read(lambda node: uploads.upload_id(node, asked.name, file))
    return json_response(Upload(made, uploads.label(asked.name), file.size, file.sha256.hex()), 201)


async def list_files(call: ApiCall) -> Response:
    request = call.query(operations.FileListRequest)
    return json_response(
        await call.store.read(lambda n: operations.list_files(n, call.caller(n), request))
    )


async def download_file(call: ApiCall) -> Response:
    asked = call.query(DownloadQuery)
    found = await call.store.read(
        lambda node: operations.find_files(node, call.caller(node), call.path["id"], asked.name)
    )
    attachment = found.only()
    path = await await_file(call.runtime, found.team, attachment, asked.timeout)
    headers = {"etag": f'"{attachment.file.sha256.hex()}"', "x-content-type-options": "nosniff"}
    response = FileResponse(path, headers=headers, media_type=_BYTES, filename=attachment.name)
    response.chunk_size = CHUNK_BYTES
    return response


async def prune_files(call: ApiCall) -> Response:
    request, home = call.body(pruning.FilePrune), call.runtime.home
    caller = await call.store.read(call.caller)
    return json_response(await in_thread(home, lambda n: pruning.prune(n, caller, request)))


ROUTES = [
    route(
        "POST",
        "/files/prune",
        prune_files,
        "Remove cached files from this node",
        body=pruning.FilePrune,
        answer=pruning.PruneResult,
    ),
    route(
        "POST",
        "/teams/{team}/uploads",
        upload_file,
        "Store a file of up to 1 GiB, to attach it by the id that is returned",
        query=UploadQuery,
        takes_stream=True,
        answer=Upload,
        statuses=(201,),
        keys=True,
    ),
    route(
        "GET",
        "/teams/{team}/files",
        list_files,
        "The last attachments, with their state on this node",
        query=operations.FileListRequest,
        answer=list[operations.ListedFile],
        keys=True,
    ),
    route(
        "GET",
        "/teams/{team}/files/{id}",
        download_file,
        "Wait for a file of a message, post or task note, and get its bytes",
        query=DownloadQuery,
        media={_BYTES: "The file. Its ETag is its SHA-256, and Range is honoured."},
        keys=True,
    ),
]
