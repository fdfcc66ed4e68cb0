"""Prints what programs may rely on in the relayd that runs this, one fact a line."""

import inspect

import click
import msgspec

from relayd_api import client, openapi
from relayd_cli.root import root


def commands(command, name):
    yield name
    yield f"{name} requires {[each.opts for each in command.params if each.required]}"
    arguments = [each for each in command.params if isinstance(each, click.Argument)]
    yield from (f"{name} takes argument {number}" for number in range(len(arguments)))
    for each in command.params:
        for flag in [] if each in arguments else each.opts + each.secondary_opts:
            yield f"{name} {flag}{'' if each.is_flag else ' VALUE'}"
        yield from (f"{name} accepts {choice}" for choice in getattr(each.type, "choices", ()))
    if isinstance(command, click.Group):
        context = click.Context(command)
        for inner in command.list_commands(context):
            yield from commands(command.get_command(context, inner), f"{name} {inner}")


def fields(schema, named, place, within=()):
    """Each field with its types and values, by its place, so that classes may be renamed."""
    if reference := schema.get("$ref"):
        if reference not in within:
            yield from fields(named[reference.split("/")[-1]], named, place, (*within, reference))
        return
    yield from (f"{place} may be {value}" for value in schema.get("enum", ()))
    if "type" in schema:
        yield f"{place} is {schema['type']}"
    for name, inner in schema.get("properties", {}).items():
        yield from fields(inner, named, f"{place}.{name}", within)
    for inner in [*schema.get("anyOf", ()), schema.get("items")]:
        if inner:
            yield from fields(inner, named, place, within)


def routes():
    document = openapi.document()
    named = document["components"]["schemas"]
    for path, methods in document["paths"].items():
        for method, operation in methods.items():
            yield (route := f"{method} {path}")
            for each in operation.get("parameters", ()):
                yield from fields(each["schema"], named, f"{route} {each['in']} {each['name']}")
            bodies = {"takes": operation.get("requestBody", {}), **operation["responses"]}
            for status, body in bodies.items():
                for media, content in body.get("content", {}).items():
                    yield from fields(content["schema"], named, f"{route} {status} {media}")


def python_client():
    for name in client.__all__:
        yield (place := f"client.{name}")
        exported = getattr(client, name)
        if issubclass(exported, msgspec.Struct):
            yield from (f"{place}.{field}" for field in exported.__struct_fields__)
    for kind in (client.Client, client.TeamClient, client.RoomClient, client.TaskClient):
        for name, method in inspect.getmembers(kind):
            if name == "__init__" or not name.startswith("_"):
                yield (place := f"client.{kind.__name__}.{name}")
                yield from parameters(method, place) if inspect.isfunction(method) else ()


def parameters(function, place):
    found = inspect.signature(function).parameters.values()
    yield f"{place} requires {[each.name for each in found if each.default is each.empty]}"
    for number, each in enumerate(found):
        yield f"{place} takes {each.name}"
        if each.kind is each.POSITIONAL_OR_KEYWORD:
            yield f"{place} takes {each.name} at {number}"


if __name__ == "__main__":
    print(*commands(root, "relayd"), *routes(), *python_client(), sep="\n")
