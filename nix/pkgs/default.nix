# pkgsFor project: the pinned parts of the GPU stack, a file each. `PART.override { ... }` replaces arguments of its file.
{ lib, conda, fetch, pythonEnv, condaPins, runPython, runScript, targets, tools, writeFiles }:
project:
let
  call = file: changes:
    let f = import file; in
    f (builtins.intersectAttrs (builtins.functionArgs f) scope // changes) // { override = more: call file (changes // more); };

  efaParts = (builtins.fromJSON (builtins.readFile ../../python/rayflake/data/images.json)).efa.parts;

  scope = parts // {
    inherit lib efaParts project pythonEnv runPython targets writeFiles;
    cudaCompilers = import ./cuda-compilers { inherit lib conda project condaPins; };
    releases = builtins.fromJSON (builtins.readFile ./releases.json);
    autotools = tools.prefix "autotools" [ "autoconf" "automake" "libtool" "m4" ];
    buildFromSource = import ./build-from-source.nix { inherit lib efaParts fetch project runPython runScript tools; };
  };

  parts = lib.genAttrs [ "aws-ofi-nccl" "cuda" "gdrcopy" "libfabric" "nccl" "nccl-tests" "openmpi" ]
    (name: call (./. + "/${name}.nix") { });
in
parts
