"""The packages from conda-forge."""
