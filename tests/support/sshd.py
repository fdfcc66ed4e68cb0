"""A real OpenSSH server, by default on loopback, whose logins land in a machine's scratch home."""

import getpass
import os
import shlex
import subprocess

from tests.support.processes import eventually, free_address, program
from tests.support.quick import system_path


def make_key(path):
    subprocess.run([program("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", path], check=True)
    return path.with_suffix(".pub").read_text()


class Sshd:
    """`ssh` is the command that reaches it, as the destination `server`."""

    def __init__(self, machine, noise="", address=None, settings="", path=None):
        self.folder = folder = machine.folder / "sshd"
        folder.mkdir()
        host, port = (address or free_address()).split(":")
        host_key = make_key(folder / "host")
        self.port = port
        self.authorized = machine.folder / ".ssh" / "authorized_keys"
        self.authorized.parent.mkdir()
        self.authorized.write_text(make_key(folder / "client"))
        self.known_hosts = folder / "known_hosts"
        self.known_hosts.write_text(f"[{host}]:{port} {host_key}")
        # The account's own shell may read this file, as it would a login script.
        (machine.folder / ".bashrc").write_text(noise)
        path = path or system_path()
        home = f"HOME={machine.folder} RELAYD_HOME={machine.home.path} PATH={path}"
        (folder / "sshd_config").write_text(
            f"ListenAddress {host}:{port}\nHostKey {folder}/host\nPidFile none\nStrictModes no\n"
            f"AuthorizedKeysFile {self.authorized}\nUsePAM no\nPasswordAuthentication no\n"
            f"KbdInteractiveAuthentication no\nPermitUserRC no\nSetEnv {home} LANG=C.UTF-8\n"
            f"LogLevel VERBOSE\n{settings}"
        )
        self._client = (
            f"Host server\nHostName {host}\nPort {port}\nUser {getpass.getuser()}\n"
            f"UserKnownHostsFile {self.known_hosts}\nGlobalKnownHostsFile none\n"
            "StrictHostKeyChecking yes\n"
        )
        self.config = folder / "ssh_config"
        self.use_key(folder / "client")
        self.ssh = shlex.join([program("ssh"), "-F", str(self.config)])
        if os.geteuid() == 0:
            os.makedirs("/run/sshd", exist_ok=True)  # sshd's own empty chroot
        self.log = log = folder / "log"
        machine.spawn([program("sshd"), "-D", "-E", log, "-f", folder / "sshd_config"])
        eventually(lambda: log.exists() and "Server listening" in log.read_text(), "sshd to listen")

    def use_key(self, path):
        self.config.write_text(f"{self._client}IdentityFile {path}\n")

    def configure(self, lines):
        """Put these before the client's other settings, which they then override."""
        self.config.write_text(f"{lines}\nHost *\n{self.config.read_text()}")

    def connections(self):
        return self.log.read_text().count("Connection from ")


def forget_logins(machine):
    """As if half a minute had passed, for a test that is not about the limit on logins."""
    (machine.folder / ".relayd/logins").unlink(missing_ok=True)
