"""The wheel, built from this checkout and installed outside it."""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


def install_wheel(folder):
    """Return the path of the installed command."""
    folder = Path(folder)

    def uv(*arguments):
        subprocess.run([sys.executable, "-m", "uv", "-q", *arguments], check=True, cwd=folder)

    uv("build", "--wheel", "--out-dir", folder / "dist", ROOT)
    uv("venv", "--python", sys.executable, folder / "venv")
    (wheel,) = (folder / "dist").glob("*.whl")
    pinned = ["--constraints", ROOT / "constraints.txt"]
    uv("pip", "install", "--compile-bytecode", "--python", folder / "venv", *pinned, wheel)
    return folder / "venv" / "bin" / "relayd"
