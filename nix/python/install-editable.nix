# installEditable project own: what the backend of one of the project's own packages makes of it.
{ lib, backendSpec, runPython, tools }:
project: own:
let
  version = if own.version == null then own.version-from-git else own.version;
in
runPython {
  name = lib.storeName "${own.name}-editable";
  module = "rayflake_builders.wheel.editable";
  spec = backendSpec project (own // { inherit version; subdirectory = own.path; }) project.sources.ownSource // {
    inherit (project) pythonVersion;
    inherit (own.pyproject) backend;
    backendPath = builtins.toJSON own.pyproject.backend-path;
    libraries = [ tools.installer ];
  };
}
