"""What can be told of a flow without running it: findings, bounds on its time, and where its data comes from."""
