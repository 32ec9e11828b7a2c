"""Layers that the SOCI snapshotter loads lazily. docs/maintaining.md has the format and the reasons."""
