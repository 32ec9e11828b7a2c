"""`uv run` in an image, which is the project's environment already. `rayflake submit` makes the same check."""
