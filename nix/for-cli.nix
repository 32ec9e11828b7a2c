# What the CLI evaluates. It uses no flake, which would copy the whole project into the store, and reads no lock.
# `request` is a JSON file with the plan, the image's kind, where the CLI has copied the project's own files, and the
# parts of the image that it has already.
{ request }:
with builtins;
let
  rayflake = import ./.;
  inherit (fromJSON (readFile request)) plan image sources finished record inputs;

  project = rayflake.projectFrom plan (rayflake.sourcesIn sources);
  built = rayflake.buildImage (project // { finished = mapAttrs (_: storePath) finished; }) image;

  step = derivation: { inherit (derivation) name drvPath; path = derivation.outPath; };
in
{
  # All of the image but its code.
  parts = map step (filter isAttrs built.parts);
  # By the package's name: what its backend makes, and then whether the lock has what that needs.
  editable = mapAttrs (_: { built, checks }: map step ([ built ] ++ checks)) project.editable;
  checks = mapAttrs (_: package: map step package.checks) project.packages;
  steps = map ({ first, again, ... }: { first = step first; again = step again; }) built.steps;
  oci = step built.oci;
  skopeo = step rayflake.tools.skopeo;

  # A file that refers to those store paths: one garbage collector root on it keeps them all.
  keep = toFile "base.json" (toJSON (record // { inputs = map storePath inputs; }));
}
