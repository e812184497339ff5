"""The long form of the drills in tests/faults, and a soak."""
