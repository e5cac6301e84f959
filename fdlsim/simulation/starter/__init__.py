"""The first scenario of a flow, as ``fdlsim init`` writes it."""
