"""api/openapi.yaml, and holding real answers to it."""

from pathlib import Path

import jsonschema
import yaml

from relayd_api.routes import ROUTES

SPEC_FILE = Path(__file__).parents[2] / "api/openapi.yaml"
SPEC = yaml.safe_load(SPEC_FILE.read_text())
OPERATIONS = {(m.upper(), p): op for p, ops in SPEC["paths"].items() for m, op in ops.items()}


def held_to_spec(client):
    """Check each of the client's responses, and collect the operations that succeeded."""
    succeeded = set()

    def check(response):
        method, status = response.request.method, str(response.status_code)
        path = next((r.path for r in ROUTES if r.path_regex.match(response.url.path)), None)
        described = SPEC["components"]["responses"]["Problem"]
        if response.is_success:
            succeeded.add((method, path))
            described = OPERATIONS[method, path]["responses"][status]
        if status != "204":
            kind = response.headers["content-type"].partition(";")[0]
            schema = described["content"][kind]["schema"] | {"components": SPEC["components"]}
            if kind.endswith("json"):
                response.read()
                jsonschema.Draft202012Validator(schema).validate(response.json())

    client._http.event_hooks["response"].append(check)
    return succeeded


def operations_of(*families):
    return {(r.method, r.path) for f in families for r in f.ROUTES if r.path.startswith("/v1/")}
