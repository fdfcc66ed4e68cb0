"""Installs relayd from an unpacked release archive, with no network: python3 install.py"""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

HERE = Path(__file__).resolve().parent
ENVIRONMENT = Path.home() / ".local/share/relayd"
COMMAND = Path.home() / ".local/bin/relayd"  # where `peer add` looks


def checked_wheels() -> list[Path]:
    listed = dict(line.split("  ")[::-1] for line in (HERE / "SHA256SUMS").read_text().splitlines())
    for name, digest in listed.items():
        file = HERE / name
        if not file.exists() or hashlib.sha256(file.read_bytes()).hexdigest() != digest:
            sys.exit(f"{name} is missing or damaged. Copy and unpack the archive again.")
    return [HERE / name for name in listed if name.endswith(".whl")]


def main() -> None:
    wheels, program = checked_wheels(), ENVIRONMENT / "bin/relayd"
    if os.path.lexists(COMMAND) and COMMAND.resolve() != program.resolve():
        sys.exit(f"{COMMAND} is another installation's. Uninstall that one first.")
    venv.create(ENVIRONMENT, with_pip=True, symlinks=True)
    pip = [str(ENVIRONMENT / "bin/python"), "-m", "pip", "install", "--quiet", "--no-index"]
    if subprocess.run([*pip, "--force-reinstall", *wheels]).returncode:
        sys.exit("pip failed. Use the system and Python version that the archive is named for.")
    COMMAND.parent.mkdir(parents=True, exist_ok=True)
    COMMAND.unlink(missing_ok=True)
    COMMAND.symlink_to(program)
    print(f"Installed {COMMAND}. If a daemon is running, `relayd up` replaces it.")


main()
