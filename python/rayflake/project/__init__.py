"""A user's project: its settings, its locks, and the Nix calls that turn it into an image."""
