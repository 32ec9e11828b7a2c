"""From a recipe to a layer. It runs none of the packages' code, in the CLI on any system and in Nix's sandbox."""
