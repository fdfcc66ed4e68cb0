"""Reading bodies and batches from files and stdin."""

from collections.abc import Iterator
from typing import BinaryIO

import msgspec

from relayd.mail.events import MAX_BODY_BYTES
from relayd.mail.sending import Draft
from relayd.text import not_utf8, too_many_bytes
from relayd_auth.errors import BadInput

_MAX_LINE_BYTES = 7 * MAX_BODY_BYTES  # JSON may take six bytes for one


def _open(path: str) -> BinaryIO:
    try:
        return open(0, "rb", closefd=False) if path == "-" else open(path, "rb")
    except OSError as error:
        raise BadInput(f"Cannot read {path}: {error.strerror}.", "Check the path.") from None


def read_body(path: str) -> str:
    """Byte for byte. Reading stops at the limit, so endless input is refused at once."""
    with _open(path) as file:
        content = file.read(MAX_BODY_BYTES + 1)
    if len(content) > MAX_BODY_BYTES:
        raise too_many_bytes("body", MAX_BODY_BYTES)
    try:
        return content.decode()
    except UnicodeDecodeError:
        raise not_utf8("body") from None


def read_batch(path: str) -> Iterator[tuple[str, Draft]]:
    decoder = msgspec.json.Decoder(Draft)
    with _open(path) as file:
        for number, line in enumerate(iter(lambda: file.readline(_MAX_LINE_BYTES), b""), 1):
            if len(line) == _MAX_LINE_BYTES:
                raise too_many_bytes(f"body on line {number}", MAX_BODY_BYTES)
            try:
                if text := line.decode("utf-8-sig").strip():
                    yield f"Line {number}: ", decoder.decode(text)
            except UnicodeDecodeError:
                raise not_utf8(f"batch, at line {number},") from None
            except (ValueError, RecursionError) as error:
                raise BadInput(
                    f"Line {number}: {error}. Nothing was sent.",
                    'Each line is one JSON object: {"to": "seat", "body": "...", "subject": "..."}',
                ) from None
