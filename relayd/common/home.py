"""This module says where a node keeps things.

Importing pathlib or typing here would slow every command.
"""

from __future__ import annotations

import os


class Home:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = os.path.abspath(os.path.expanduser(path))
        self.key = self / "node.key"
        self.store = self / "relayd.db"
        self.search_index = self / "search.db"
        self.config = self / "config.toml"
        self.policy = self / "policy.toml"
        self.audit_head = self / "audit.head"
        self.worktrees = self / "worktrees"
        self.files = self / "files"
        self.bells = self / "bells"
        self.api_socket = self / "api.sock"
        self.command_socket = self / "command.sock"
        self.ssh_socket = self / "ssh.sock"
        self.link_report = self / "links.report"
        self.seat_report = self / "seats.report"
        self.node_report = self / "nodes.report"
        self.request_report = self / "requests.report"
        self.notify_report = self / "notify.report"
        self.file_report = self / "files.report"
        self.job_report = self / "jobs.report"
        self.conversation_variables = self / "conversation-variables"
        self.alert_flag = self / "alerts.flag"
        self.links_lock = self / "links.lock"
        self.daemon_lock = self / "daemon.lock"
        self.daemon_record = self / "daemon.json"
        self.daemon_log = self / "daemon.log"

    @classmethod
    def from_environment(cls) -> Home:
        return cls(os.environ.get("RELAYD_HOME") or "~/.relayd")

    def __truediv__(self, name: str) -> str:
        return os.path.join(self.path, name)

    def create(self) -> None:
        os.makedirs(self.path, mode=0o700, exist_ok=True)
        os.chmod(self.path, 0o700)
