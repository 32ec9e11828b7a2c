# efaStack project kind: what an EFA image adds, and the conda packages that it `replaces`. For other images, nothing.
# `project.efaParts` stands in for the pinned parts, so that they can be composed where GitHub is out of reach.
{ lib, buildLayer, pkgsFor, targets }:
project: kind:
with builtins;
let
  pkgs = pkgsFor project;
  stack = project.plan.images.efa;

  # A project that locks nvcc is compiled with its own toolkit, which must be whole. Others get conda-forge's.
  hasOwnNvcc = project.packages ? nvidia-cuda-nvcc;
  toolkit = [ "nvidia-cuda-nvcc" "nvidia-cuda-crt" "nvidia-nvvm" "nvidia-cuda-runtime" "nvidia-cuda-cccl" "nvidia-nvml-dev" ];
  missing = filter (name: !project.packages ? ${name}) toolkit;
  releaseOf = name: targets.releaseOf project.packages.${name}.version;
  # nvcc's stages read each other's output, and only within one release.
  mismatched = filter (name: releaseOf name != releaseOf "nvidia-cuda-nvcc") [ "nvidia-cuda-crt" "nvidia-nvvm" ];
  addToolkit = ''Add "cuda-toolkit[nvcc,cudart,cccl,crt,nvvm,nvml]" to the dependencies in pyproject.toml, and run `rayflake lock`.'';

  parts =
    if !kind.efa then [ ]
    else if project.target.cuda == null then
      lib.fail "the ${kind.name} image joins NCCL to EFA, and ${project.name} has no CUDA. Build the ${kind.platform} image, or add torch and run `rayflake lock`."
    else if hasOwnNvcc && missing != [ ] then
      lib.fail "the ${kind.name} image is compiled with the project's own nvcc, and ${project.name} lacks ${lib.commas missing}. ${addToolkit}"
    else if hasOwnNvcc && mismatched != [ ] then
      lib.fail "nvcc ${releaseOf "nvidia-cuda-nvcc"} cannot work with ${head mismatched} ${releaseOf (head mismatched)}. ${addToolkit}"
    else project.efaParts or (map (name: pkgs.${name}) stack.parts);

  treeOf = part: { source = part; target = part.prefix; owner = "source:${part.inventoryEntry.name}"; };
in
{
  # libmpi links libfabric.so.1, and a process must not end up with the one that lacks CUDA.
  replaces = if kind.efa then stack.replaces else [ ];
  layers = map (part: buildLayer project part.inventoryEntry.name { trees = [ (treeOf part) ]; }) parts;
  inventory = map (part: part.inventoryEntry // { layer = part.inventoryEntry.name; }) parts;
}
