"""Layers, and the image that they make."""
