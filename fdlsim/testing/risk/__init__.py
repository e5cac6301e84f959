"""How likely each way of breaking an invariant is. docs/methods/risk.md describes the method."""
