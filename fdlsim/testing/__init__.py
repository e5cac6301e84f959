"""Property tests of flows."""
