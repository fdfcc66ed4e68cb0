"""This module defines what a pane shows."""

import re

import msgspec

_ESCAPE = re.compile(r"\x1b(?:\[([0-9;:]*)m|\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\))")
_COLOUR = re.compile(r"(?<![^;])[345]8;(?:5;\d*|2;\d*;\d*;\d*)")  # its numbers are not styles
DIM, INVERSE, NORMAL = "d", "i", "-"


class Screen(msgspec.Struct, frozen=True):
    ansi: str  # with colours, and with the scrollback if that was asked for
    cursor: tuple[int, int] | None = None  # column and row of the visible part, from 0
    title: str = ""
    blocked: str = ""  # why input would not reach the program now

    @property
    def text(self) -> str:
        return _ESCAPE.sub("", self.ansi).replace("\r", "")

    @property
    def styles(self) -> str:
        """DIM, INVERSE or NORMAL for each character of `text`."""
        styles, dim, inverse = [], False, False
        for index, part in enumerate(_ESCAPE.split(self.ansi.replace("\r", ""))):
            if index % 2 == 0:
                styles.append((DIM if dim else INVERSE if inverse else NORMAL) * len(part))
            elif part is not None:
                for code in _COLOUR.sub("39", part).split(";"):
                    code = code.lstrip("0")
                    dim = code == "2" or (dim and code not in ("", "22"))
                    inverse = code == "7" or (inverse and code not in ("", "27"))
        return "".join(styles)
