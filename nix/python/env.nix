# pythonEnv project name packages: a Python with those packages, which runs from the store.
{ runPython, tools }:
project: name: packages: runPython {
  inherit name;
  module = "rayflake_builders.wheel.environment";
  spec = {
    inherit (project) prefix pythonVersion;
    inherit (tools) patchelf;
    wheels = map (package: package.installed) packages;
  };
}
