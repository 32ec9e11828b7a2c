# codeLayer project: the layer with the project's code and its own packages, if it has any.
{ lib, runPython, tools }:
project:
let
  inherit (project) plan sources;
in
lib.optional (sources.code != null || plan.own != [ ]) (runPython {
  name = "layer-code";
  module = "rayflake_builders.image.code_layer";
  spec = {
    inherit (sources) code;
    inherit (project) pythonVersion;
    inherit (project.settings) compression;
    inherit (plan.user) ids;
    own = map
      (own: { inherit (own) name version path; pyproject = lib.plainJson own.pyproject; built = project.editable.${own.name}.built or null; })
      plan.own;
    # So that no image comes of a stale lock.
    checks = builtins.concatMap (each: each.checks) (builtins.attrValues (project.packages // project.editable));
    libraries = [ tools.zstandard ];
  };
})
