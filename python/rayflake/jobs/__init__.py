"""A job: its record, and the places that run it."""
