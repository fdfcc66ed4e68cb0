"""This type is kept apart from `terminals`, so that reading a binding does not import those."""

import msgspec


class Pane(msgspec.Struct, frozen=True):
    """This is the address of one pane of a terminal."""

    terminal: str  # tmux, herdr, or one that the configuration describes
    socket: str
    id: str
    server: str  # its server's generation: pane ids start again when that restarts
