# efaStack project kind: what an EFA image adds, and the conda packages that it `replaces`. For other images, nothing.
# `project.efaParts` stands in for the pinned parts, so that they can be composed where GitHub is out of reach.
{ lib, buildLayer, pkgsFor }:
project: kind:
with builtins;
let
  pkgs = pkgsFor project;

  toolkit = [ "nvidia-cuda-nvcc" "nvidia-cuda-crt" "nvidia-nvvm" "nvidia-cuda-runtime" "nvidia-cuda-cccl" "nvidia-nvml-dev" ];
  missing = filter (name: !project.packages ? ${name}) toolkit;
  releaseOf = name: concatStringsSep "." (lib.take 2 (splitVersion project.packages.${name}.version));
  # nvcc's stages read each other's output, and only within one release.
  mismatched = filter (name: releaseOf name != releaseOf "nvidia-cuda-nvcc") [ "nvidia-cuda-crt" "nvidia-nvvm" ];
  addToolkit = ''Add "cuda-toolkit[nvcc,cudart,cccl,crt,nvvm,nvml]" to the dependencies in pyproject.toml, and run `rayflake lock`.'';

  parts =
    if !kind.efa then [ ]
    else if project.cudaPackages == [ ] then
      lib.fail "the ${kind.name} image joins NCCL to EFA, and ${project.name} has no CUDA. Build the ${kind.platform} image, or add torch. ${addToolkit}"
    else if missing != [ ] then
      lib.fail "the ${kind.name} image is compiled with CUDA 13 or later, and ${project.name} lacks ${lib.commas missing}. ${addToolkit}"
    else if mismatched != [ ] then
      lib.fail "nvcc ${releaseOf "nvidia-cuda-nvcc"} cannot work with ${head mismatched} ${releaseOf (head mismatched)}. ${addToolkit}"
    else project.efaParts or [ pkgs.gdrcopy pkgs.libfabric pkgs.aws-ofi-nccl pkgs.nccl-tests ];

  treeOf = part: { source = part; target = part.prefix; };
in
{
  # libmpi links libfabric.so.1, and a process must not end up with the one that lacks CUDA.
  replaces = if kind.efa then [ "libfabric" "libfabric1" "libfabric-devel" ] else [ ];
  trees = map treeOf parts;
  layers = map (part: buildLayer project part.inventoryEntry.name { trees = [ (treeOf part) ]; }) parts;
  inventory = map (part: part.inventoryEntry // { layer = part.inventoryEntry.name; }) parts;
}
