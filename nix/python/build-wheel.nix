# buildWheel project package source: a folder with the wheel that a source package builds to in the sandbox.
{ lib, installWheel, pkgsFor, pythonEnv, runPython, sandboxEnvironment, tools }:
whole: { name, version, subdirectory, build, ... }: source:
with builtins;
let
  project = whole // { prefix = whole.prefixWithout build.hidden; };
  architectures = build.cuda-architectures;
  usesCuda = architectures != [ ];
  cuda = (pkgsFor project).cuda;
  env = pythonEnv project "${name}-build-env" (map (installWheel whole) build.requires);

  environment = sandboxEnvironment project.prefix ([ env ] ++ lib.optional usesCuda cuda)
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
    # Folders and git archives carry no tags for setuptools-scm to read.
    // lib.optionalAttrs (version != null) { SETUPTOOLS_SCM_PRETEND_VERSION = version; }
    // build.environment;
in
runPython {
  name = lib.storeName "${name}-${toString version}-wheel";
  module = "rayflake_builders.wheel.from_source";
  spec = {
    inherit name version source subdirectory;
    inherit (build) jobs;
    inherit (tools) patchelf;
    environment = lib.plainJson environment;
    configSettings = lib.plainJson build.config-settings;
    patches = map (name: { inherit name; path = project.sources.patch name; }) build.patches;
  };
}
