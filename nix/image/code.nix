# codeLayer project: the layer with the project's code and its own packages, if it has any.
{ lib, installEditable, runPython }:
project:
let
  inherit (project) plan sources;
in
lib.optional (sources.code != null || plan.own != [ ]) (runPython {
  name = "layer-code";
  module = "rayflake_builders.image.code_layer";
  spec = {
    inherit (sources) code;
    release = project.pythonVersion;
    inherit (project.settings) compression;
    inherit (plan.user) ids;
    own = map
      (own: { inherit (own) name version path; pyproject = lib.plainJson own.pyproject; built = if own.build == null then null else installEditable project own null; })
      plan.own;
    # So that no image comes of a stale lock.
    inherit (plan) needs;
    versions = if plan.needs == null then { } else builtins.mapAttrs (_: package: package.version) (lib.byName (plan.packages ++ plan.own));
  };
})
