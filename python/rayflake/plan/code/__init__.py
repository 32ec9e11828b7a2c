"""The project's own files: which go into an image, and the checked copies that Nix reads."""
