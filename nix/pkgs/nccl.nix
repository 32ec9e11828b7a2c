# NCCL's headers and library: a view of NVIDIA's wheel, at the version that torch pins in the project's lock.
{ lib, project, runPython }:
let
  major = if project.target.cuda == null then "13" else builtins.head (builtins.splitVersion project.target.cuda);
  wheel = lib.findFirst (package: lib.hasPrefix "nvidia-nccl" package.name)
    (lib.fail "${project.name} has no NCCL. Add torch or nvidia-nccl-cu${major} to its dependencies, and run `rayflake lock`.")
    project.cudaPackages;
in
runPython {
  name = "nccl-${wheel.version}";
  module = "rayflake_builders.pkgs.cuda_view";
  spec = { wheels = [ wheel.installed ]; prefix = wheel.installed; };
} // { inherit (wheel) version; }
