"""The parts of the GPU stack in nix/pkgs."""
