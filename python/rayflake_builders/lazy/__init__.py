"""Layers that the SOCI snapshotter loads lazily. docs/lazy-start.md has the format and the reasons."""
