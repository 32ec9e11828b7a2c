# Two ways to link a list of locked conda packages.
{ runPython, seed, tools }:
{
  # As they are in the image. Their programs run in the sandbox only through the seed's loader.
  forUsr = name: packages: runPython {
    inherit name;
    module = "rayflake_builders.conda.link";
    spec = { inherit packages; };
  };

  # As a prefix whose programs run from the store. Its `glibc` and `loader` are its own sysroot's, else the seed's.
  forStore = name: packages:
    let
      prefix = runPython {
        inherit name;
        module = "rayflake_builders.conda.prefix";
        spec = { inherit packages; inherit (tools) patchelf; };
      };
      hasGlibc = builtins.any (package: package.name == "sysroot_linux-64") packages;
      glibc = if hasGlibc then "${prefix}/x86_64-conda-linux-gnu/sysroot/lib64" else seed.glibc;
    in
    prefix // { inherit glibc; loader = "${glibc}/ld-linux-x86-64.so.2"; };
}
