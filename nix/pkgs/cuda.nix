# The CUDA toolkit: a view of NVIDIA's wheels, at the versions that poetry.lock holds.
{ project, pythonEnv, runPython }:
runPython {
  name = "cuda";
  module = "rayflake_build.cuda_view";
  spec = {
    wheels = map (package: package.installed) project.cudaPackages;
    prefix = pythonEnv project "cuda-wheels" project.cudaPackages;
  };
}
