# What the CLI evaluates. It uses no flake, which would copy the whole project into the store, and reads no lock.
# `request` is a JSON file with the plan, where the CLI has copied the project's own files, and what is asked for.
{ request }:
with builtins;
let
  rayflake = import ./.;
  asked = fromJSON (readFile request);
  project = rayflake.projectFrom { inherit (asked) plan recipes; sources = rayflake.sourcesIn asked.sources; };
  named = derivation: { inherit (derivation) drvPath; path = derivation.outPath; };
in
{
  layers = map (recipe: named (rayflake.imageLayers.layerOf project { } recipe)) asked.wanted;
  editable = named (rayflake.installEditable project (rayflake.lib.byName asked.plan.own).${asked.name} asked.version);
  whole = map named [ (rayflake.buildImage project asked.kind).oci rayflake.tools.skopeo ];

  # A file that refers to those store paths: one garbage collector root on it keeps them all.
  keep = toFile "inputs.json" (toJSON (map storePath asked.inputs));
}
