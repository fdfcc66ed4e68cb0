"""This module reads a batch of messages as JSON Lines."""

from collections.abc import Iterator

from relayd.common.limits import MAX_BODY_BYTES
from relayd.common.parsing import decode_json
from relayd.common.text import not_utf8, too_many_bytes
from relayd.mail.sending import Draft
from relayd_auth.errors import BadInput
from relayd_cli.inputs import open_input

_MAX_LINE_BYTES = 7 * MAX_BODY_BYTES  # JSON may take six bytes for one


def read_batch(path: str) -> Iterator[tuple[str, Draft]]:
    with open_input(path) as file:
        for number, line in enumerate(iter(lambda: file.readline(_MAX_LINE_BYTES), b""), 1):
            if len(line) == _MAX_LINE_BYTES:
                raise too_many_bytes(f"body on line {number}", MAX_BODY_BYTES)
            try:
                if text := line.decode("utf-8-sig").strip():
                    yield f"Line {number}: ", decode_json(text, Draft)
            except UnicodeDecodeError:
                raise not_utf8(f"batch, at line {number},") from None
            except ValueError as error:
                raise BadInput(
                    f"Line {number}: {error}. Nothing was sent.",
                    'Each line is one JSON object: {"to": "seat", "body": "...", "subject": "..."}',
                ) from None
