"""This module shows status as tables."""

import relayd
from relayd.common.text import format_size, one_line, pluralize
from relayd.common.times import format_since
from relayd.status.model import BrokerStatus, FileStatus, LinkStatus, NodeStatus, Problem, Status
from relayd_cli.output import print_line, print_table
from relayd_cli.views.attention import show_attention
from relayd_cli.views.seats import show_seats

_MOST_ITEMS = 10


def show_status(status: Status, *, verbose: bool = False) -> None:
    daemon = status.daemon
    serving = (
        f"daemon {daemon.version} is up, pid {daemon.pid}" if daemon.running else "daemon is down"
    )
    if show_waiting(status):
        print_line("")
    print_line(f"Node {status.node}: {serving}")
    if status.problems:
        print_line("")
        show_problems(status.problems)
    if not status.teams:
        print_line(
            "\nNo team yet. Run `relayd team create NAME`, or `relayd peer add HOST` to join one."
        )
    for team in status.teams:
        print_line(f"\nTeam {team.name}")
        print_table(["node", "role", "contact", "lag"], map(_node_row, team.nodes))
        for node in team.nodes:
            if not node.this_node and node.version not in (None, "", relayd.__version__):
                print_line(
                    f"Note: {node.name} runs relayd {node.version}, and this node "
                    f"{relayd.__version__}. They work together; `relayd peer upgrade {node.name}` "
                    "gives it this build, unless its own is newer."
                )
        for advice in status.advice:
            if advice.team == team.name:
                print_line(f"Note: {advice.what}\n  {advice.fix}")
        if team.seats:
            print_line("")
            show_seats(team.seats, verbose=verbose)
        if team.folded_seats:
            print_line(hidden_seats_note(team.folded_seats))
    if status.links:
        print_line("")
        show_links(status.links)
    if status.brokers:
        print_line("")
        show_brokers(status.brokers)
    if status.files and (status.files.size or status.files.coming):
        print_line("")
        _show_files(status.files)


def _show_files(files: FileStatus) -> None:
    quota = "" if files.quota is None else f" of {format_size(files.quota)}"
    print_line(f"Files: {files.count:,} here, taking {format_size(files.size)}{quota}")
    for each in files.coming:
        print_line(f"  {each}")
    if more := files.coming_count - len(files.coming):
        print_line(f"  and {more:,} more coming")
    for name, count in sorted(files.undelivered.items()):
        print_line(f"  {name} has yet to confirm {pluralize(count, 'file')}")


def show_waiting(status: Status) -> bool:
    """This node's own problems are left to `show_problems`. Return whether any item was shown."""
    said = {f"On {status.node}: {one_line(problem.what)}" for problem in status.problems}
    if items := [item for item in status.attention if item.text not in said]:
        show_attention(items, _MOST_ITEMS)
    return bool(items)


def hidden_seats_note(count: int) -> str:
    return (
        f"Not shown: {pluralize(count, 'long-unused seat')} with no unread mail. --all shows them; "
        "`relayd seat prune` removes this node's."
    )


def format_problem(problem: Problem) -> str:
    return f"! {f'{problem.team}: ' if problem.team else ''}{problem.what}\n  {problem.fix}"


def show_problems(problems: list[Problem]) -> None:
    for problem in problems:
        print_line(format_problem(problem))


def show_links(links: list[LinkStatus]) -> None:
    rows = [
        (
            link.peer,
            link.state,
            link.carrier or "it dials us",
            "now" if link.state == "up" else format_since(link.last_success),
            link.error,
        )
        for link in links
    ]
    styles = ["red" if link.state == "refused" else "" for link in links]
    print_table(["link", "state", "carrier", "last up", "error"], rows, styles)
    for link in links:
        if link.state == "away" and link.next_step:
            print_line(f"If {link.peer} stays away: {link.next_step}")


def show_brokers(brokers: list[BrokerStatus]) -> None:
    answering = ("up", "full", "wiped", "lying")
    rows = [
        (
            ", ".join(each.urls),
            each.team,
            each.state,
            "now" if each.state in answering else format_since(each.last_success),
            each.error,
        )
        for each in brokers
    ]
    styles = ["red" if each.error else "" for each in brokers]
    print_table(["broker", "team", "state", "last up", "error"], rows, styles)


def _node_row(node: NodeStatus) -> tuple[str, ...]:
    if node.this_node:
        return node.name, node.role, "this node", ""
    if node.reachable:
        contact = node.path or "linked"
    else:
        contact = (
            f"last heard {format_since(node.last_seen)}" if node.last_seen else "not heard from yet"
        )
    behind = "event behind" if node.lag == 1 else "events behind"
    parts = ((node.lag, behind), (node.ahead, "ahead"), (node.in_transit, "in transit"))
    lag = ", ".join(f"{count:,} {what}" for count, what in parts if count)
    return node.name, node.role, contact, lag or ("none" if node.lag == 0 else "")
