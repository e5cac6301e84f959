"""What we assume about a flow's world. Knows nothing of SimPy."""
