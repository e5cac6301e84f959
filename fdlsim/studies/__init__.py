"""Questions that take many runs: assess, compare, sweep, tune and timeout advice."""
