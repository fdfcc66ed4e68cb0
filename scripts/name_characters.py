"""Prints relayd/common/name_characters.txt. The file is part of the protocol, and must not change.

Run it under Python 3.11, with the paths of Python 3.13 and 3.14 as arguments.
"""

import subprocess
import sys
import textwrap
from itertools import groupby

# One letter for each code point: unassigned, letter or digit, mark, or refused.
_JUDGE = """
import sys, unicodedata as u
def judge(c):
    kind = u.category(c)
    stable = u.normalize("NFKC", u.normalize("NFKC", c).casefold()) == c
    if kind == "Cn":
        return "?"
    return {"L": "L", "N": "L", "M": "M"}.get(kind[0], "X") if stable else "X"
print("".join(judge(chr(n)) for n in range(sys.maxunicode + 1)))
"""


def _verdict(point: int, opinions: tuple[str, ...]) -> str:
    """What any of the interpreters accepts stays accepted."""
    noncharacter = 0xFDD0 <= point <= 0xFDEF or point & 0xFFFE == 0xFFFE
    invisible = point == 0x2065 or 0xFFF0 <= point <= 0xFFF8 or 0xE0000 <= point <= 0xE0FFF
    unassigned = "X" if noncharacter or invisible else "L"
    return next((kind for kind in "LMX" if kind in opinions), unassigned)


def main() -> None:
    pythons = (sys.executable, *sys.argv[1:])
    tables = [subprocess.check_output([each, "-c", _JUDGE], text=True).strip() for each in pythons]
    verdicts = [_verdict(*each) for each in enumerate(zip(*tables, strict=True))]
    runs = groupby(range(len(verdicts)), verdicts.__getitem__)
    print(textwrap.fill(" ".join(f"{next(run):x}{kind}" for kind, run in runs), 100))


if __name__ == "__main__":
    main()
