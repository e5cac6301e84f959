"""What every other package may use: errors, JSON values, addresses, safe writing and limits."""
