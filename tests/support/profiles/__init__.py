"""Each file here says how tests run one harness against the mock model."""
