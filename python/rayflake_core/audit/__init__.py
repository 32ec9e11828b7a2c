"""Finds, from a small summary of each layer, what would not work in an image."""
