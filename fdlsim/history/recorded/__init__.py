"""Real histories: each format is read into ``model.Recorded``, and those become Results."""
