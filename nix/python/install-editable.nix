# installEditable project own versionFromGit: what the backend of one of the project's own packages makes of it.
{ lib, backendSpec, runPython }:
project: own: versionFromGit:
let
  version = if own.version == null then versionFromGit else own.version;
in
runPython {
  name = lib.storeName "${own.name}-editable";
  module = "rayflake_builders.wheel.editable";
  spec = backendSpec project (own // { inherit version; subdirectory = own.path; }) project.sources.ownSource // {
    inherit (project) pythonVersion;
    inherit (own.pyproject) backend;
    backendPath = builtins.toJSON own.pyproject.backend-path;
  };
}
