"""From a project to its plan, and to the copies of its files that Nix may read."""
