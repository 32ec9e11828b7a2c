"""rayflake against a Dockerfile. docs/performance.md has the command and the method."""
