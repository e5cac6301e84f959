"""``run`` and ``simulate``: wires a scenario, the runtime and a decider together, and splits the work."""
