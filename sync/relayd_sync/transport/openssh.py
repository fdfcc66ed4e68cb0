"""This module finds the hosts that an `ssh` command logs in to, and gives each hop options.

ssh gives its `-o` options to the last hop alone. So each jump host is spelled out as the
ProxyCommand that ssh would make of it, with the options added.
"""

import getopt
import ipaddress
import os
import re
import shlex
import socket
import subprocess
from collections.abc import Sequence
from contextlib import suppress

import msgspec

_FLAGS = "1246ab:c:e:fgi:kl:m:no:p:qstvxAB:CD:E:F:GI:J:KL:MNO:P:Q:R:S:TVw:W:XYy"
# A quieter ssh hides banners, and why a login was refused.
_LOG_LEVEL = "LogLevel=INFO"
_QUIET_FLAGS = ("-q", "-E", "-y")
_CONFIG_TIMEOUT_S = 10
_MAX_JUMPS = 8
_JUMP = re.compile(r"(?:ssh://)?(?:(?P<user>.+)@)?\[?(?P<host>.+?)\]?(?::(?P<port>\d+))?")
_MENTIONS_SSH = re.compile(r"(^|[\s/])(auto)?ssh(\s|$)")
_SHELL_SYNTAX = re.compile(r"[|&;<>$`~*?()]")

SshOptions = list[tuple[str, str]]


class LoginPlan(msgspec.Struct, frozen=True):
    """A plan is a command that is ready to run, with the SSH servers that it will log in to."""

    argv: tuple[str, ...]
    hosts: tuple[str, ...] = ()


def ssh_options(*settings: str) -> list[str]:
    return [word for setting in settings for word in ("-o", setting)]


def plan_login(
    argv: Sequence[str], destination: str | None = None, jump_settings: Sequence[str] = ()
) -> LoginPlan:
    """With a `destination`, the command is known to be ssh or a wrapper of it. This may block."""
    named = [index for index, word in enumerate(argv) if os.path.basename(word) == "ssh"]
    if destination or named[:1] == [0]:
        start = named[0] + 1 if named and argv[named[0]] != destination else 1
        with suppress(getopt.GetoptError, ValueError, OSError, subprocess.SubprocessError):
            return _plan(argv[:start], argv[start:], jump_settings, 0)
    if destination:
        return LoginPlan(tuple(argv), (destination.rpartition("@")[2],))
    command = " ".join(argv)
    return LoginPlan(tuple(argv), (command,) if _MENTIONS_SSH.search(command) else ())


def _plan(
    program: Sequence[str], words: Sequence[str], jump_settings: Sequence[str], depth: int
) -> LoginPlan:
    before, (destination, *rest) = getopt.getopt(list(words), _FLAGS)
    after, command = getopt.getopt(rest, _FLAGS)
    options = [option for option in before + after if option[0] not in _QUIET_FLAGS]
    config = _configuration(program, options, destination)
    settings = [_LOG_LEVEL, *(jump_settings if depth else ())]
    is_direct = not config.keys() & {"proxyjump", "proxycommand"}
    hosts = [_server(config.get("hostname", destination), config.get("port", ""), is_direct)]
    if depth < _MAX_JUMPS and (hop := _previous_hop(program, options, config)):
        jump = _plan(*hop, jump_settings, depth + 1)
        proxy = shlex.join(jump.argv)
        # The ssh that starts this one expands % in all of its words.
        settings.append(f"ProxyCommand={proxy.replace('%', '%%') if depth else proxy}")
        options = [option for option in options if option[0] != "-J"]
        hosts += jump.hosts
    argv = (*program, *ssh_options(*settings), *_to_argv(options), destination, *command)
    return LoginPlan(argv, tuple(hosts))


def resolved_settings(ssh: Sequence[str], destination: str) -> dict[str, str]:
    """Return the settings with which this command would log in there, by their lower-case names."""
    return _configuration(ssh, [], destination)


def _to_argv(options: SshOptions) -> list[str]:
    return [word for option in options for word in option if word]


def _configuration(program: Sequence[str], options: SshOptions, destination: str) -> dict[str, str]:
    """What ssh makes of its files and options. It connects to nothing for this."""
    asked = _to_argv([option for option in options if option[0] != "-W"])
    printed = subprocess.run(
        [*program, "-G", *asked, destination],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        timeout=_CONFIG_TIMEOUT_S,
        check=False,
    ).stdout
    return dict(line.partition(" ")[::2] for line in os.fsdecode(printed).splitlines())


def _previous_hop(
    program: Sequence[str], options: SshOptions, config: dict[str, str]
) -> tuple[Sequence[str], list[str]] | None:
    """The program and the arguments of the ssh that carries this one."""
    earlier, _, last = config.get("proxyjump", "").rpartition(",")
    if jump := _JUMP.fullmatch(last):
        given = [("-l", jump["user"]), ("-p", jump["port"]), ("-J", earlier)]
        given += [option for option in options if option[0] == "-F"]
        words = _to_argv([option for option in given if option[1]])
        return program, [*words, "-W", "[%h]:%p", jump["host"]]
    proxy = config.get("proxycommand", "")
    if os.path.basename(proxy.partition(" ")[0]) == "ssh" and not _SHELL_SYNTAX.search(proxy):
        words = shlex.split(proxy)
        return words[:1], words[1:]
    return None


def _server(host: str, port: str, is_direct: bool) -> str:
    """One name for a machine, since a firewall counts all of its names and ports together."""
    with suppress(OSError, ValueError):
        # Behind a jump host, a name means something only there.
        flags = 0 if is_direct or host == "localhost" else socket.AI_NUMERICHOST
        host = str(min(socket.getaddrinfo(host, None, flags=flags))[4][0])
        if ipaddress.ip_address(host).is_loopback:  # each port is forwarded to another machine
            return f"{host}:{port}"
    return host
