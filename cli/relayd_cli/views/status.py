"""Status as tables."""

from relayd.status.model import LinkStatus, NodeStatus, Problem, SeatStatus, Status
from relayd.times import since
from relayd_cli.output import say, table


def show_status(status: Status) -> None:
    daemon = status.daemon
    serving = (
        f"daemon {daemon.version} is up, pid {daemon.pid}" if daemon.running else "daemon is down"
    )
    say(f"Node {status.node}: {serving}")
    if status.problems:
        say("")
        show_problems(status.problems)
    if not status.teams:
        say("\nNo team yet. Run `relayd team create NAME`, or `relayd peer add HOST` to join one.")
    for team in status.teams:
        say(f"\nTeam {team.name}")
        table(["node", "role", "contact", "lag"], map(_node_row, team.nodes))
        if team.seats:
            say("")
            show_seats(team.seats)
    if status.links:
        say("")
        show_links(status.links)


def with_its_fix(problem: Problem) -> str:
    return f"! {f'{problem.team}: ' if problem.team else ''}{problem.what}\n  {problem.fix}"


def show_problems(problems: list[Problem]) -> None:
    for problem in problems:
        say(with_its_fix(problem))


def show_seats(seats: list[SeatStatus]) -> None:
    rows = [
        (
            " ".join([s.name, *(f"@{tag}" for tag in s.tags)]),
            *(s.node, s.state, s.harness, s.presence, s.route, s.unread, s.reason),
        )
        for s in seats
    ]
    styles = ["red" if seat.state == "broken" else "" for seat in seats]
    headings = ["seat", "node", "state", "harness", "presence", "route", "unread", "detail"]
    table(headings, rows, styles)


def show_links(links: list[LinkStatus]) -> None:
    rows = [
        (
            link.peer,
            link.state,
            link.carrier or "it dials us",
            "now" if link.state == "up" else since(link.last_success),
            link.error,
        )
        for link in links
    ]
    styles = ["red" if link.state == "refused" else "" for link in links]
    table(["link", "state", "carrier", "last up", "error"], rows, styles)


def _node_row(node: NodeStatus) -> tuple[str, ...]:
    if node.this_node:
        return node.name, node.role, "this node", ""
    if node.reachable:
        contact = f"through {node.via}" if node.via else "linked"
    else:
        contact = f"last heard {since(node.last_seen)}" if node.last_seen else "not heard from yet"
    parts = ((node.lag, "events behind"), (node.ahead, "ahead"), (node.in_transit, "in transit"))
    lag = ", ".join(f"{count:,} {what}" for count, what in parts if count)
    return node.name, node.role, contact, lag or ("none" if node.lag == 0 else "")
