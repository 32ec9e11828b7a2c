"""Writing a layer: its tar, its record and its summary."""
