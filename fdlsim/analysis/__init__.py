"""Questions put to a scenario: compare, sweep, tune, fit, replay, the critical path. Knows nothing of SimPy."""
