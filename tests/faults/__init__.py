"""Real daemons under real faults. `python -m bench.faults` runs the same at full size."""
