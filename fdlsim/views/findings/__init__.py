"""A review as JSON and SARIF, and the sentences that those share with its answer."""
