"""How likely each way of breaking an invariant is. docs/risk.md describes the method."""
