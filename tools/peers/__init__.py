"""Other detectors, for tools/benchmark.py."""
