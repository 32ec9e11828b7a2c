# codeLayer project: the layer with the project's code and its own packages, if it has any.
{ lib, buildWheel, runPython, tools }:
project:
let
  inherit (project) plan sources;
  wheelOf = own: if own.build == null then null else buildWheel project (own // { subdirectory = own.path; version = if own.version == null then own.version-from-git else own.version; }) sources.ownSource;
in
lib.optional (sources.code != null || plan.own != [ ]) (runPython {
  name = "layer-code";
  module = "rayflake_builders.image.code_layer";
  spec = {
    inherit (sources) code;
    inherit (project) pythonVersion;
    inherit (project.settings) compression;
    inherit (plan.user) ids;
    own = map (own: { inherit (own) name version path; pyproject = lib.plainJson own.pyproject; wheel = wheelOf own; }) plan.own;
    libraries = [ tools.installer tools.zstandard ];
  };
})
