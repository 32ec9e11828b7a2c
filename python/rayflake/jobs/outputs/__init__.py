"""What a job writes to $RAYFLAKE_OUTPUT: where that is, and how it gets to the user's machine."""
