"""Real histories: reading and writing them, fitting a scenario to one, and replaying one."""
