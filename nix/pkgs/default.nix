# pkgsFor project: the pinned parts of the GPU stack, a file each.
{ pythonEnv, runPython }:
project: {
  cuda = import ./cuda.nix { inherit project pythonEnv runPython; };
}
