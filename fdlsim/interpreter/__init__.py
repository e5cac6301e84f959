"""The built-in decider: FDL states on the runtime. Knows nothing of pandas."""
