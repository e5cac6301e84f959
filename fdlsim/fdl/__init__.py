"""A file to an immutable, validated Flow, in either dialect; and a changed Flow back to a diff."""
