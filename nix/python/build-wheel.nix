# buildWheel project package source: a folder with the wheel that a source package builds to in the sandbox.
{ lib, backendSpec, runPython }:
project: package: source: runPython {
  name = lib.storeName "${package.name}-${toString package.version}-wheel";
  module = "rayflake_builders.wheel.from_source";
  spec = backendSpec project package source;
}
