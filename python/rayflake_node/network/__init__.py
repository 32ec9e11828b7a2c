"""Stand-ins for `ip` and `ss`, which conda-forge lacks. They only read, and print what iproute2 would."""
