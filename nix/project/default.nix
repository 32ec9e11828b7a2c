# projectFrom { plan, recipes, sources }: a plan's packages and environments as derivations. `sources` is as in sources.nix.
{ lib, conda, installWheel, pythonEnv, withArchives }:
{ plan, recipes ? null, sources }:
with builtins;
let
  installed = packages: mapAttrs (_: installWheel project) (lib.byName packages);

  project = rec {
    inherit plan recipes sources;
    inherit (plan) settings target;
    inherit (plan.project) name;
    pythonVersion = target.python;

    # What only compiles in the image is in no build's way.
    native.packages = withArchives (filter (package: package.layer != "cuda-compiler") plan.native);
    archives = withArchives plan.native;
    # Each alone, so that a change to any other native package reinstalls no wheel.
    programs = mapAttrs (name: package: conda.forUsr "${name}-${package.version}" [ package ]) native.packages;
    prefixWithout = names: conda.forStore "rayflake-native" (attrValues (removeAttrs native.packages names));
    prefix = prefixWithout [ ];

    packages = installed plan.packages;
    tools = installed plan.tools;
    cudaPackages = filter (package: lib.hasPrefix "nvidia-" package.name && package.build == null) (attrValues packages);
    env = pythonEnv project "python-env" (attrValues packages);
  };
in
project
