"""What each peer runs, in an environment of its own. They find the model through `BENCHMARK_MODEL`."""
