"""This module prints api/openapi.yaml from the route table, when it is run with `python -m`."""

import sys
from typing import Any

import msgspec

from relayd_api.calls import ApiRoute
from relayd_api.routes import ROUTES

Schema = dict[str, Any]

_HEADER = b"# Generated: python -m relayd_api.openapi > api/openapi.yaml\n"
_DESCRIPTION = (
    "Served on api.sock in the home, and over TCP with `relayd up --http`. A request may take "
    "8 MiB, a message's body 1 MiB, its subject 200 characters and its summary 1,000. Responses "
    "may gain fields. See docs/http.md."
)
_SIGNATURE = {
    "type": "apiKey",
    "in": "header",
    "name": "Signature",
    "description": "RFC 9421 with a granted Ed25519 key. Required over TCP.",
}
_PATH_PARAMETERS = {
    "team": "A team's name or id.",
    "seat": "A seat's name or address.",
    "room": "A room's id, a unique prefix of it, or a name with no slash.",
    "id": "An id, or a unique prefix of it.",
}
_STATUSES = {201: "Stored on this node's disk.", 204: "No content."}
_REFERENCE = "#/components/schemas/{name}"


class ProblemDocument(msgspec.Struct):
    type: str
    title: str
    status: int
    detail: str
    next_step: str


def document() -> Schema:
    routes = [route for route in ROUTES if route.path.startswith("/v1/")]
    used = [ProblemDocument, *(kind for r in routes for kind in (r.body, r.answer) if kind)]
    found, components = msgspec.json.schema_components(used, ref_template=_REFERENCE)
    schemas = dict(zip(used, found, strict=True))
    paths: dict[str, Schema] = {}
    for route in routes:
        paths.setdefault(route.path, {})[route.method.lower()] = _operation(route, schemas)
    problem = {
        "description": "An RFC 9457 problem document.",
        "content": {"application/problem+json": {"schema": schemas[ProblemDocument]}},
    }
    return {
        "openapi": "3.1.0",
        "info": {"title": "relayd", "version": "1", "description": _DESCRIPTION},
        "security": [{}, {"signature": []}],
        "paths": paths,
        "components": {
            "securitySchemes": {"signature": _SIGNATURE},
            "responses": {"Problem": problem},
            "schemas": components,
        },
    }


def _operation(route: ApiRoute, schemas: dict[Any, Schema]) -> Schema:
    described: Schema = {"operationId": route.name, "summary": route.summary}
    if not route.keys:
        described |= {"description": "On api.sock only.", "security": []}
    if parameters := _parameters(route):
        described["parameters"] = parameters
    if route.body:
        described["requestBody"] = {
            "required": any(field.required for field in msgspec.structs.fields(route.body)),
            "content": {"application/json": {"schema": schemas[route.body]}},
        }
    if route.takes_stream:
        any_bytes = {"schema": {"type": "string", "format": "binary"}}
        described["requestBody"] = {"content": {"application/octet-stream": any_bytes}}
    responses = {str(status): _response(route, status, schemas) for status in route.statuses}
    problems = {group: {"$ref": "#/components/responses/Problem"} for group in ("4XX", "5XX")}
    return described | {"responses": responses | problems}


def _parameters(route: ApiRoute) -> list[Schema]:
    found: list[Schema] = [
        {"name": name, "in": "path", "required": True, "schema": {"type": "string", "minLength": 1}}
        | ({"description": _PATH_PARAMETERS[name]} if name in _PATH_PARAMETERS else {})
        for name in route.param_convertors
    ]
    if route.query:
        query = msgspec.json.schema(route.query)["$defs"][route.query.__name__]
        found += [
            {"name": name, "in": "query", "required": name in query["required"], "schema": schema}
            for name, schema in query["properties"].items()
        ]
    return found + [
        {"name": name, "in": "header", "description": words, "schema": {"type": "string"}}
        for name, words in route.headers.items()
    ]


def _response(route: ApiRoute, status: int, schemas: dict[Any, Schema]) -> Schema:
    described: Schema = {"description": _STATUSES.get(status, "Done.")}
    if status != 204:
        content = {"application/json": {"schema": schemas[route.answer]}} if route.answer else {}
        for media_type, words in route.media.items():
            content[media_type] = {"schema": {"type": "string", "description": words}}
        described["content"] = content
    return described


def render() -> bytes:
    """It needs PyYAML, from the `test` extra. The trip through JSON leaves YAML no aliases."""
    return _HEADER + msgspec.yaml.encode(msgspec.json.decode(msgspec.json.encode(document())))


if __name__ == "__main__":
    sys.stdout.buffer.write(render())
