"""From the user's settings and flags to a manifest, for `manifest`, `submit` and `cluster`."""
