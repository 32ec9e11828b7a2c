"""A Ray cluster that is up, reached through its Jobs API."""
