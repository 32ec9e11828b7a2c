# runPython { name, module, spec, ... } runs `build(spec, out)` of a module under python/, on the seed's Python.
# `spec.libraries` go on sys.path. Further `modules`, and the files or folders in `dataFiles`, go beside the code.
# Other arguments go to `derivation`.
{ lib, moduleFiles, seed, targets, tools }:
with builtins;
let
  root = ../python;

  dataIn = name: if lib.matches ".*[.][a-z]+" name then [ name ]
    else filter (file: !lib.hasInfix "__pycache__/" file) (map (file: "${name}/${file}") (lib.filesUnder (root + "/${name}")));

  # A builder sees the modules that it imports and no others, so that an edit elsewhere doesn't rebuild it.
  sourcesOf = modules: dataFiles:
    lib.copyFiles "rayflake-builder" root (concatMap dataIn dataFiles ++ moduleFiles (modules ++ [ "rayflake_builders.run" ]));

  # Hundreds of derivations share a builder, and its imports are read once.
  sources = listToAttrs (map
    (file: rec { name = "rayflake_builders.${lib.moduleName file}"; value = sourcesOf [ name ] [ ]; })
    (lib.filesUnder (root + "/rayflake_builders")));

  run = options: libraries: { module, spec, modules ? [ ], dataFiles ? [ ], ... }@arguments:
    let source = if modules ++ dataFiles == [ ] then sources.${module} else sourcesOf ([ module ] ++ modules) dataFiles; in
    derivation (removeAttrs arguments [ "module" "modules" "dataFiles" ] // {
      inherit (targets) system;
      builder = seed.loader;
      args = [ "--library-path" "${seed.glibc}:${seed.builder}/lib" "${seed.builder}/bin/python3" "-IBS" "-Xutf8" ]
        ++ options ++ [ "${source}/rayflake_builders/run.py" module ];
      spec = toJSON (spec // { libraries = spec.libraries or [ ] ++ libraries; });
      passAsFile = [ "spec" ];
    });

  runWith = libraries: run [
    "-Xpycache_prefix=${run [ ] libraries { name = "rayflake-seed-bytecode"; module = "rayflake_builders.seed.bytecode"; spec = { }; }}"
  ] libraries;
  download = runWith [ seed.fetcher ];
  build = runWith [ tools.libraries ];
in
arguments:
if lib.hasPrefix "rayflake_builders.fetch." arguments.module then download arguments
else if elem arguments.module [ "rayflake_builders.wheel.unpack" "rayflake_builders.write_files" ] then run [ ] [ ] arguments
else build arguments
