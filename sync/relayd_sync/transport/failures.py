"""This module reads a failed dial's stderr for its cause, whether to wait, and the next step."""

import os
import re
import sys

import psutil

from relayd_auth.errors import Refused, RelaydError, Unreachable

_NOT_RUNNABLE = (126, 127)
_SSH_FAILED = 255
_KEPT_LINES = 3


class LoginRefused(Refused):
    """An SSH server took none of the keys that it was offered."""


class JumpRefused(LoginRefused):
    """A jump host took none of the keys that it was offered."""


class Misdirected(Unreachable):
    """A reboot can cause this for a moment, but a sleeping machine does not cause it for long."""


class Offline(Unreachable):
    """The attempt never left this machine."""


class UnknownHost(Offline, Misdirected):
    """The name has no address, although this machine is on a network."""


START_DAEMON = "Run `relayd up` there; `relayd service install` keeps it up after a reboot."
JUMP_KEY = "Give it a key with no passphrase, as its IdentityFile in your SSH configuration."
_CHECK_MACHINE = "Check that the machine is up, and that the link has its right address and port."
_LOCAL_NETWORK = (
    "If the machine is awake, allow relayd's Python under System Settings > Privacy & Security > "
    "Local Network, then run `relayd down` and `relayd up`."
)
_DENIED = re.compile(r"Permission denied \(|Too many authentication failures")
_JUMP_ENDED = re.compile(r"UNKNOWN port 65535|(kex|ssh)_exchange_identification")
_NO_ADDRESS = re.compile(
    r"Could not resolve hostname|not known|failure in name resolution|No address associated"
)
_URL = re.compile(r"https?://\S+")
# What OpenSSH says, and the step for it. The first that matches counts.
_CAUSES: list[tuple[str, type[RelaydError], str]] = [
    (
        r"IDENTIFICATION HAS CHANGED|Host key for .* has changed|REVOKED HOST KEY",
        Refused,
        "Ask the machine's owner whether its host key was replaced. If so, remove the old one with "
        "`ssh-keygen -R HOST`, and log in once by hand to accept the new one.",
    ),
    (
        r"Host key verification failed",
        Refused,
        "The host key is not in known_hosts. Log in once by hand with ssh, to check and accept it.",
    ),
    (
        r"Bad configuration option|bad configuration options|Can't open user config file"
        r"|Bad owner or permissions",
        Refused,
        "Correct that SSH configuration file.",
    ),
    (
        r"Unable to negotiate",
        Refused,
        "Upgrade the older OpenSSH, or allow one of those algorithms in your SSH configuration.",
    ),
    (
        r"administratively prohibited",
        Refused,
        "Have the jump host allow forwarding (AllowTcpForwarding, PermitOpen).",
    ),
    (r"The daemon on .* is down", Unreachable, START_DAEMON),
    (
        r"Connection refused|banner exchange: .*invalid format",
        Misdirected,
        "No SSH server answers on that port. Check that sshd runs there, and the port in your SSH "
        "configuration; if you gave it with --ssh, run `relayd peer add` again.",
    ),
]


def command_failure(program: str, exit_code: int | None, stderr: str) -> RelaydError:
    """`exit_code` is None if the command was still running when its time was up."""
    lines = [line.strip() for line in stderr.splitlines() if line.strip(" @")]
    ending = "did not reach relayd in time" if exit_code is None else f"exited with {exit_code}"
    cause = " ".join(lines[-_KEPT_LINES:]) or f"{os.path.basename(program)} {ending}."
    if exit_code in _NOT_RUNNABLE:
        return Refused(
            cause,
            "relayd is missing there, or has moved. Install it, then add the link again; "
            "`relayd peer add` takes its path with --remote-relayd.",
        )
    if denied := _DENIED.search(stderr):
        return _login_refused(cause, stderr, by_jump=bool(_JUMP_ENDED.search(stderr, denied.end())))
    for pattern, kind, step in _CAUSES:
        if re.search(pattern, stderr):
            return kind(cause, step)
    if failure := network_failure(cause):
        return failure
    if exit_code is None and (urls := _URL.findall(stderr)):
        return Refused(
            f"The login timed out, waiting for a visit to {urls[-1]}",
            "Log in by hand with ssh, and open the address that it shows. A link needs a login "
            'that asks nothing; with Tailscale SSH, use the action "accept" in place of "check".',
        )
    if os.path.basename(program) == "ssh" and exit_code not in (None, _SSH_FAILED):
        return Misdirected(
            cause, "The login works, but relayd does not run. Log in, and try `relayd doctor`."
        )
    return Unreachable(cause, _CHECK_MACHINE)


def network_failure(cause: str) -> Unreachable | None:
    """What ssh and a plain TCP connection have in common."""
    if _NO_ADDRESS.search(cause):
        # A sleeping machine takes its .local name with it.
        if re.search(r"\.local\.?:", cause) or not _is_on_a_network():
            return Offline(cause, "Check that both machines are awake and on the network.")
        return UnknownHost(
            cause, "Check the host name's spelling, and any VPN or DNS server that it needs."
        )
    if "Network is unreachable" in cause and "open failed" not in cause:
        return Offline(cause, "Check this machine's network connection.")
    if "No route to host" in cause and sys.platform == "darwin":
        return Misdirected(
            f"{cause} macOS says this when Local Network privacy blocks a service.", _LOCAL_NETWORK
        )
    return None


def _login_refused(cause: str, stderr: str, *, by_jump: bool) -> LoginRefused:
    if "UNPROTECTED PRIVATE KEY" in stderr:
        return LoginRefused(cause, "Others can read the key file, so ssh ignores it: chmod 600 it.")
    if by_jump:
        return JumpRefused(cause, f"The jump host refused the login. {JUMP_KEY}")
    return LoginRefused(
        cause,
        "Check the user name, and that the key is in authorized_keys there. If the key needs an "
        "agent or a passphrase, run `relayd peer add HOST --dedicated-key`.",
    )


def _is_on_a_network() -> bool:
    return any(
        address.family.name == "AF_INET" and not address.address.startswith(("127.", "169.254."))
        for addresses in psutil.net_if_addrs().values()
        for address in addresses
    )
