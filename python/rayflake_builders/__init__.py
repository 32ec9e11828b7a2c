"""The programs that Nix runs as builders. Private, and independent of the `rayflake` package."""
