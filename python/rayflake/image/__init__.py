"""Having Nix build what a plan describes."""
