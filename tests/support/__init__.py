"""What tests and benchmarks share: real processes, in scratch homes."""
