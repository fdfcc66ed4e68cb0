"""Runs the replication simulation over many seeds: python -m bench.simulation [SEEDS]"""

import sys
import time
from collections import Counter
from multiprocessing import Pool

from tests.simulation.world import run


def attempt(seed):
    try:
        return run(seed)
    except Exception as error:
        print(f"seed {seed}: {error!r}", flush=True)
        return Counter(failures=1)


if __name__ == "__main__":
    seeds, began = int(sys.argv[1]) if sys.argv[1:] else 10_000, time.monotonic()
    with Pool() as pool:
        met = sum(pool.imap_unordered(attempt, range(seeds), chunksize=20), Counter())
    print(f"{seeds:,} seeds, {met['failures']} failures, {time.monotonic() - began:.0f} s")
    print(", ".join(f"{what}: {count:,}" for what, count in sorted(met.items())))
    sys.exit(bool(met["failures"]))
