# The plans in plans/, which `python -m rayflake.plan.renew_stock` writes and the `nix` check keeps fresh.
{ lib }:
with builtins;
let
  read = name: fromJSON (readFile (../../plans + "/${name}.json"));
  groups = read "groups" // { image = image.packages; };
  image = read "image";
in
{
  inherit image;
  recipes = read "recipes";
  tools = read "tools";

  # withGroups [ "main" "test" ]: the image's plan, with the packages of those groups of pyproject.toml.
  withGroups = names: image // { packages = attrValues (lib.byName (concatMap (name: groups.${name}) names)); };

  # None of them has a file of the checkout.
  sources = { code = null; hasLibraries = false; };
}
