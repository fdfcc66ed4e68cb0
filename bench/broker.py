"""10 and 100 real nodes on three NATS servers. FLEET_SIZES=5,10 chooses others."""

import time

from bench.fleet_meters import RunningTeam, kilobytes, sizes
from bench.timing import ms
from tests.support.nats import Broker

MESSAGES = 12
DURING_FAILURE = 50


def _stream_leader(broker):
    """The server that leads the stream with the most messages, whose loss matters most."""
    accounts = broker.servers[0].stats("jsz?streams=true")["account_details"]
    streams = [stream for account in accounts for stream in account["stream_detail"]]
    name = max(streams, key=lambda stream: stream["state"]["bytes"])["cluster"]["leader"]
    return next(server for server in broker.servers if server.folder.name == name)


def lose_a_server(team, broker):
    for number in range(DURING_FAILURE):
        if number == DURING_FAILURE // 3:
            _stream_leader(broker).kill()
            killed_at = time.perf_counter()
        team.send(number)
        time.sleep(0.2)
    team.wait_until_level()
    team.check_mail()
    return (
        f"{len(team.machines)} nodes on three servers: {DURING_FAILURE} messages at up to 5 a "
        "second, while the leading server is killed",
        f"all level {time.perf_counter() - killed_at:.0f} s after the kill",
        f"of {len(team.sent)} messages, none lost or doubled on any node",
    )


def measure(fleet):
    for size in sizes(10, 100):
        folder, title = fleet.folder / str(size), f"{size} nodes on three servers"
        with Broker(folder, size=3) as broker, RunningTeam(folder, size) as team:
            broker.set_on(*team.machines)
            team.start(team.machines)
            team.wait_until_quiet()
            traffic, cpu = team.idle_cost().of_others()
            yield (
                f"{title}: idle",
                f"each node {traffic:.0f} bytes a second",
                f"{cpu:.2%} of a core",
            )
            traffic, cpu = team.cost_of(team.send, MESSAGES).of_others()
            yield (
                f"{title}: a message with its receipt",
                f"each node {kilobytes(traffic)} and {ms(cpu)} of CPU",
                "see `fleets` for a hub",
            )
            yield lose_a_server(team, broker)
