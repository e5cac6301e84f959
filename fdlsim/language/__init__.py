"""Text to an immutable, validated Flow. Knows nothing of time."""
