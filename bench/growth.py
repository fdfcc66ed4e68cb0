"""Every command, route and page at N and 10N of each thing. None may outgrow what it shows.

GROWTH_OF=notes,seats measures only those. GROWTH_ROWS=all prints the flat rows too.
"""

import os
from functools import partial

from bench.growth_meters import Cost, command_cost, request_costs
from bench.growth_probes import READ_BODIES, READ_EVERYTHING, probes
from bench.growth_stores import SIZES, Store, body_bytes
from bench.timing import megabytes, ms

FACTOR = 10
LEEWAY = 2  # how much faster than its output a cost may grow
NOISE = Cost(cpu=0.010, memory=4_000_000, shown=0)  # 4 MB is also what SQLite's caches may fill
ATTEMPTS = 4


def _exceeds(small, large, ratio):
    # The small run may fit in memory that the process already has, and so seem to need none.
    memory = (small.memory + NOISE.memory / LEEWAY) * ratio * LEEWAY
    return large.cpu > small.cpu * ratio * LEEWAY + NOISE.cpu or large.memory > memory


def _shown_ratio(small, large):
    return max(large.shown, 1) / max(small.shown, 1)


def _is_too_fast(may_grow, small, large):
    allowed = FACTOR if may_grow else max(_shown_ratio(small, large), 1)
    return _exceeds(small, large, allowed)


def _pair(may_grow, measures):
    """A cost that seems to grow is measured again, and the least counts: noise only adds."""
    runs = [[], []]
    for attempt in range(1, ATTEMPTS + 1):
        for costs, measure_once in zip(runs, measures, strict=True):
            costs.append(measure_once())
        least = [Cost(*map(min, zip(*costs, strict=True))) for costs in runs]
        if not (_exceeds(*least, 1) if attempt == 1 else _is_too_fast(may_grow, *least)):
            break
    return least


def _costs(stores, commands, requests, growing):
    for name, line in commands.items():
        yield (
            name,
            *_pair(name in growing, [partial(command_cost, line, store) for store in stores]),
        )
    with request_costs(stores[0]) as small, request_costs(stores[1]) as large:
        for each in requests:
            yield (
                each.name,
                *_pair(each.name in growing, [partial(small, each), partial(large, each)]),
            )


def measure(fleet):
    commands, requests, left_out = probes()
    chosen, failures = os.environ.get("GROWTH_OF"), []
    for fill, size in SIZES.items():
        if chosen and fill.__name__ not in chosen.split(","):
            continue
        stores = [Store(fleet.machine("solo"), fill, count) for count in (size, size * FACTOR)]
        what, flat = f"{size:,} and {size * FACTOR:,} {fill.__name__.replace('_', ' ')}", 0
        growing = READ_EVERYTHING | (READ_BODIES if fill is body_bytes else set())
        for name, small, large in _costs(stores, commands, requests, growing):
            grows, too_fast = _exceeds(small, large, 1), _is_too_fast(name in growing, small, large)
            flat += not grows
            if too_fast:
                failures.append(f"{name} at {what}")
            if grows or os.environ.get("GROWTH_ROWS") == "all":
                yield (
                    f"{'**TOO FAST** ' * too_fast}`{name}` at {what}",
                    f"{ms(small.cpu)} and {ms(large.cpu)} ({large.cpu / small.cpu:.1f} times); "
                    f"{megabytes(small.memory)} and {megabytes(large.memory)}",
                    f"shows {_shown_ratio(small, large):.1f} times as much",
                )
        yield (
            f"everything at {what}",
            f"{flat} of {len(commands) + len(requests)} are flat",
            f"{len(left_out)} are left out",
        )
    if failures:
        raise SystemExit("These grow faster than what they show:\n" + "\n".join(failures))
