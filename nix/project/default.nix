# projectFrom plan sources: a plan's packages and environments as derivations. `sources` is as in sources.nix.
{ lib, checkNeeds, conda, installEditable, installWheel, pythonEnv, withArchives }:
plan: sources:
with builtins;
let
  installed = packages: mapAttrs (_: installWheel project) (lib.byName packages);

  project = rec {
    inherit plan sources;
    inherit (plan) settings target;
    inherit (plan.project) name;
    pythonVersion = target.python;
    leaveOut = name: settings.leave-out.${lib.normalizeName name} or [ ];

    # What only compiles in the image is in no build's way.
    native.packages = withArchives (filter (package: package.layer != "cuda-compiler") plan.native);
    # Python alone, to compile bytecode: a change to any other native package reinstalls no wheel.
    python = conda.forUsr "python-${native.packages.python.version}" [ native.packages.python ];
    prefixWithout = names: conda.forStore "rayflake-native" (attrValues (removeAttrs native.packages names));
    prefix = prefixWithout [ ];

    packages = installed plan.packages;
    tools = installed plan.tools;
    # The project's own packages whose backend must run.
    editable = mapAttrs
      (_: own: rec { built = installEditable project own; checks = checkNeeds project own built; })
      (lib.byName (filter (own: own.build != null) plan.own));
    cudaPackages = filter (package: lib.hasPrefix "nvidia-" package.name && package.build == null) (attrValues packages);
    env = pythonEnv project "python-env" (attrValues packages);
  };
in
project
