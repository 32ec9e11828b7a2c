# sourcesIn { folder, copies, places }: the project's own files that a plan names, as store paths.
# `copies` is where the planner has put them, and python/rayflake/plan/code/copies.py describes `places`.
{ lib }:
{ folder, copies, places }:
with builtins;
let
  # By its content alone, so that the CLI and `lib.mkImage` get the same path.
  copy = name: place: path { inherit name; path = "${copies}/${place}"; };
in
{
  code = if places.code == null then null else copy "code" places.code;
  inherit (places) hasLibraries;
  ownSource = copy "own-source" places.ownSource;
  folder = name: copy "source" places.folders.${name};
  ofStep = name: copy "step-files" places.steps.${name};
  patch = name: copy "patch" places.patches.${name};
  archive = { file, sha256, origin, ... }:
    path { inherit sha256; name = lib.storeName file; path = "${folder}/${places.archives.${origin.path}}"; recursive = false; };
}
