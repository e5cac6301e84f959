"""``fit``, and what it estimates."""
