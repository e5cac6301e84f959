"""Questions that take many runs: assess, compare, sweep, tune, sensitivity, headroom and timeout advice."""
