# backendSpec project package source: what a builder needs to run a source package's backend in the sandbox.
{ lib, installWheel, pkgsFor, pythonEnv, rustFor, sandboxEnvironment, tools }:
whole: { name, version, subdirectory, build, ... }: source:
with builtins;
let
  # Rust runs from a folder of its own, also where the image has it.
  apart = if build.rust == null then [ ] else map (package: package.name) build.rust.toolchain;
  project = whole // { prefix = whole.prefixWithout (build.hidden ++ apart); };
  architectures = build.cuda-architectures;
  usesCuda = architectures != [ ];
  cuda = (pkgsFor project).cuda;
  env = pythonEnv project "${name}-build-env" (map (installWheel whole) build.requires);
  rust = if build.rust == null then null else rustFor project build.rust;

  environment = sandboxEnvironment project.prefix ([ env ] ++ lib.optional (rust != null) rust.toolchain ++ lib.optional usesCuda cuda)
    // lib.optionalAttrs usesCuda {
      CUDA_HOME = "${cuda}";
      # In NVIDIA's images the compiler finds cuDNN and NCCL by itself, and a build may count on that.
      CPATH = "${cuda}/include";
      LIBRARY_PATH = "${cuda}/lib64";
      TORCH_CUDA_ARCH_LIST = concatStringsSep ";" architectures;
      CUDAARCHS = concatStringsSep ";" (map (replaceStrings [ "." "+PTX" ] [ "" "" ]) architectures);
      # nvcc otherwise puts its process id in the object file.
      NVCC_APPEND_FLAGS = "--objdir-as-tempdir";
    }
    // build.environment;
in
{
  inherit name version source subdirectory rust;
  inherit (build) jobs;
  inherit (tools) patchelf;
  environment = lib.plainJson environment;
  configSettings = lib.plainJson build.config-settings;
  patches = map (name: { inherit name; path = project.sources.patch name; }) build.patches;
}
