# supplyOf project kinds "patch:fix.diff": the store path for one of a recipe's needs. `kinds` adds to those here.
{ lib }:
project: kinds: need:
let
  parts = builtins.match "([a-z]+):(.*)" need;
  known = { patch = project.sources.patch; program = name: project.programs.${name}; } // kinds;
in
known.${builtins.head parts} (lib.last parts)
