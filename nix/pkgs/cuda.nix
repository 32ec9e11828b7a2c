# The CUDA toolkit: a view of the project's NVIDIA wheels, with conda-forge's nvcc where they have none.
# Where nvcc refuses the project's gcc, bin/ also has an older one. So put bin/ before the project's prefix on PATH.
{ lib, cudaCompilers, project, pythonEnv, runPython, targets }:
with builtins;
let
  # A release that is not there is left to say so itself.
  inherit (fromJSON (readFile ../../python/rayflake/data/cuda-compiler.json)) newestGcc;

  hasOwnNvcc = project.packages ? nvidia-cuda-nvcc;
  nvccRelease =
    if hasOwnNvcc then targets.releaseOf project.packages.nvidia-cuda-nvcc.version
    else cudaCompilers.nearestNvcc project.target.cuda;

  gcc = project.native.packages.gcc.version;
  gccIsTooNew = newestGcc ? ${nvccRelease} && lib.toInt (head (splitVersion gcc)) > newestGcc.${nvccRelease};

  # These hold pieces of a compiler, which must not mix with another release's.
  isPartOfNvcc = package: lib.matches "nvidia-(cuda-(nvcc|crt|cccl)|nvvm)(-cu[0-9]+)?" package.name;
  wheels = filter (package: hasOwnNvcc || !isPartOfNvcc package) project.cudaPackages;
  runtime = lib.findFirst (package: lib.hasPrefix "nvidia-cuda-runtime" package.name) null wheels;
in
if project.target.cuda == null then
  lib.fail "${project.name} has no CUDA to compile with. Add torch or nvidia-cuda-runtime to its dependencies, and run `rayflake lock`."
# Its own nvcc is in the image too, where it has no other gcc.
else if hasOwnNvcc && gccIsTooNew then
  lib.fail "nvcc ${nvccRelease} works with gcc ${toString newestGcc.${nvccRelease}} or older, and rayflake.lock has gcc ${gcc}. Pin an older gcc, and run `rayflake lock`."
else runPython {
  name = "cuda";
  module = "rayflake_builders.pkgs.cuda_toolkit";
  spec = {
    wheels = map (package: package.installed) wheels;
    prefix = pythonEnv project "cuda-wheels" wheels;
    nvcc = if hasOwnNvcc then null else cudaCompilers.nvcc nvccRelease;
    gcc = if gccIsTooNew then cudaCompilers.gccUpTo newestGcc.${nvccRelease} else null;
  };
} // { inherit nvccRelease; inherit (runtime) version; }
