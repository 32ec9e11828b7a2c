"""Native packages."""
