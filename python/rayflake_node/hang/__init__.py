"""Telling which rank a running job waits for."""
