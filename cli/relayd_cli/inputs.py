"""Reading a body from a file or stdin. The thin `send` uses this, so it imports little."""

from io import BufferedReader

from relayd.mail.limits import MAX_BODY_BYTES
from relayd_auth.errors import BadInput


def open_input(path: str) -> BufferedReader:
    try:
        return open(0, "rb", closefd=False) if path == "-" else open(path, "rb")
    except OSError as error:
        raise BadInput(f"Cannot read {path}: {error.strerror}.", "Check the path.") from None


def read_body(path: str) -> str:
    """Byte for byte. Reading stops at the limit, so endless input is refused at once."""
    with open_input(path) as file:
        content = file.read(MAX_BODY_BYTES + 1)
    if len(content) > MAX_BODY_BYTES:
        from relayd.text import too_many_bytes

        raise too_many_bytes("body", MAX_BODY_BYTES)
    return content.decode(errors="surrogateescape")  # as arguments are; refused where they are
