"""Putting this build on a bare account, behind a real sshd."""

import io
import shlex
import subprocess
import sys
import zipfile
from contextlib import closing, contextmanager

import pytest

from relayd import __version__
from relayd.links.installer import Installer
from relayd.links.remote import RemoteHost
from relayd.links.repacking import PackedBuild
from relayd_auth.errors import NotFound, Refused, RelaydError
from relayd_sync.transport.login_limit import LoginLimiter
from tests.support.accounts import bare_account
from tests.support.sshd import forget_logins

pytestmark = pytest.mark.long

NOISE = "echo Welcome; printf 'no newline'; echo a warning >&2"


@contextmanager
def installer_for(laptop, server):
    forget_logins(laptop)
    with laptop.open() as node:
        host = RemoteHost("server", server.sshd.ssh, None, LoginLimiter(node), print)
        with closing(host):
            yield Installer(host, print)


def script(path, line):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    path.write_text(f"#!/bin/sh\n{line}\n")
    path.chmod(0o755)


def test_a_build_is_installed_once_and_another_can_be_tried_and_taken_back(fleet, solo):
    server = bare_account(fleet, "far", noise=NOISE)
    command = server.folder / ".local/bin/relayd"
    builds = server.folder / ".local/share/relayd/builds"
    script(command, f"echo relayd {__version__}, installed by hand")
    (builds / "0.0.1-cut-short").mkdir(parents=True)

    with installer_for(solo, server) as first:
        assert str(command) in first.plan()
        with pytest.raises(Refused, match="stays installed"), first.installed():
            raise Refused("A later step failed.")
    assert server.sshd.connections() == 1
    assert {each.name for each in builds.iterdir()} == {
        first.build.id,
        "current",
        "replaced-command",
    }
    server.run("team", "create", "shop")
    assert server.run("--version").out.split() == ["relayd", __version__]

    def there(code):
        done = server.spawn([builds / "current/bin/python", "-I", "-c", code]).finish()
        assert done.code == 0, done.err
        return done.out.strip()

    # Hooks and service files name this path, and the copy can install itself on a third machine.
    assert there("import sys; print(sys.executable)") == str(builds / "current/bin/python")
    assert there("from relayd.links.repacking import *; print(PackedBuild().id)") == first.build.id

    written = (builds / "current/version").stat().st_mtime_ns
    with installer_for(solo, server) as again:
        assert not again.install()
    assert (builds / "current/version").stat().st_mtime_ns == written

    with installer_for(solo, server) as second:
        second.build.id += "b"
        staged = shlex.split(second.stage())
        assert server.spawn([*staged, "--version"]).finish().code == 0
        assert (builds / "current").readlink().name == first.build.id
        second.switch()
        assert (builds / "current").readlink().name == second.build.id
        second.undo()
    assert (builds / "current").readlink().name == first.build.id
    assert not (builds / second.build.id).exists()

    there("from relayd.system.builds import remove_builds; remove_builds()")
    assert "by hand" in server.run("--version").out and not builds.parent.exists()


def test_each_failure_names_its_cause_and_leaves_the_account_as_it_was(fleet, solo):
    server = bare_account(fleet, "far")
    bashrc = server.folder / ".bashrc"
    usual = bashrc.read_text()

    def fails(kind, words, dotfile=""):
        bashrc.write_text(f"{dotfile}\n{usual}")
        before = set(server.folder.rglob("*"))
        with installer_for(solo, server) as installer, pytest.raises(kind, match=words):
            installer.install()
        assert set(server.folder.rglob("*")) == before

    fails(RelaydError, "File too large.*Nothing was changed", "ulimit -f 16")
    cut = "case $- in *i*) ;; *) exec < <(dd bs=1 count=60000 2>/dev/null);; esac"
    fails(RelaydError, "cut short", cut)
    bashrc.write_text(usual)

    with installer_for(solo, server) as installer:
        installer.account.platform["platform_machine"] = "riscv64"
        with pytest.raises(Refused, match=r"(?s)package index.*riscv64"):
            installer.install()
    assert not (server.folder / ".local").exists()

    for version in ("0.1.0", "99.0"):
        script(server.tools / "relayd", f"echo relayd {version}")
        fails(Refused, f"has relayd {version}")

    for python in server.tools.glob("python*"):
        script(python, "echo Python 3.8.10")
    fails(NotFound, r"has Python 3\.8\.10", f"PATH={server.env['PATH']}")


def test_a_wheel_and_a_checkout_pack_the_same_files(installed):
    code = (
        "import sys; from relayd.links.repacking import PackedBuild;"
        "sys.stdout.buffer.write(PackedBuild().archive())"
    )
    packed = subprocess.check_output([installed.with_name("python"), "-I", "-c", code])
    wheel, checkout = (
        {each.filename: each.CRC for each in zipfile.ZipFile(io.BytesIO(data)).infolist()}
        for data in (packed, PackedBuild().archive())
    )
    assert wheel.keys() == checkout.keys()
    assert [name for name in wheel if wheel[name] != checkout[name] and "-info/" not in name] == []


@pytest.mark.quick
def test_libraries_are_pinned_to_the_versions_here_unless_that_platform_needs_another():
    build = PackedBuild()
    pins = build.pins({"sys_platform": "linux", "platform_machine": "aarch64"})
    assert all("==" in each for each in pins) and not any("pytest" in each for each in pins)
    assert f"msgspec=={sys.modules['msgspec'].__version__}" in pins
    intel_mac = build.pins({"sys_platform": "darwin", "platform_machine": "x86_64"})
    assert any(each.startswith(("cryptography<49", "cryptography==48")) for each in intel_mac)
