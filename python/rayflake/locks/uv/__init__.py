"""uv.lock, and uv as the resolver of all that has no lock of its own."""
