# runPython { name, module, spec, ... } runs `build(spec, out)` of a module under python/, on the seed's Python.
# `spec.libraries` go on sys.path, and `dataFiles` (below python/) beside the code; other arguments go to `derivation`.
{ lib, moduleFiles, seed, targets }:
with builtins;
let
  root = ../python;

  # A builder sees the modules that it imports and no others, so that an edit elsewhere doesn't rebuild it.
  sourcesOf = module: dataFiles:
    lib.copyFiles "rayflake-builder" root (dataFiles ++ moduleFiles [ module "rayflake_builders.run" ]);

  # Hundreds of derivations share a builder, and its imports are read once.
  sources = listToAttrs (map
    (file: rec { name = "rayflake_builders.${lib.moduleName file}"; value = sourcesOf name [ ]; })
    (lib.filesUnder (root + "/rayflake_builders")));

  run = options: { module, spec, dataFiles ? [ ], ... }@arguments: derivation (removeAttrs arguments [ "module" "dataFiles" ] // {
    inherit (targets) system;
    builder = seed.loader;
    args = [ "--library-path" "${seed.glibc}:${seed.builder}/lib" "${seed.builder}/bin/python3" "-IBS" "-Xutf8" ]
      ++ options ++ [ "${sources.${module} or (sourcesOf module dataFiles)}/rayflake_builders/run.py" module ];
    spec = toJSON spec;
    passAsFile = [ "spec" ];
  });

  bytecode = libraries: run [ ] {
    name = "rayflake-seed-bytecode";
    module = "rayflake_builders.seed.bytecode";
    spec = { inherit libraries; };
  };
  builderBytecode = bytecode [ ];
  fetcherBytecode = bytecode [ seed.fetcher ];
in
arguments: run [ "-Xpycache_prefix=${if arguments ? outputHash then fetcherBytecode else builderBytecode}" ] arguments
