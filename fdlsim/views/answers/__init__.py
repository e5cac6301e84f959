"""The answer that each kind of result gives."""
