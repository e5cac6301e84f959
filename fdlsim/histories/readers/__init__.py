"""A reader for each format. Each gives ``Recorded`` executions."""
