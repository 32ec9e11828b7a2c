# Wires the files together. Each takes what it needs from this set, by name.
let
  call = file: let f = import file; in f (builtins.intersectAttrs (builtins.functionArgs f) scope);

  scope = {
    lib = import ./lib.nix;
    targets = call ./target.nix;

    seed = call ./seed;
    moduleFiles = call ./module-files.nix;
    runPython = call ./run-python.nix;
    runScript = call ./sandbox/run-script.nix;
    sandboxEnvironment = call ./sandbox/environment.nix;
    writeFiles = call ./write-files.nix;
    fetch = call ./fetch.nix;
    tools = call ./tools;

    # Plans: the stock ones are committed, and any other is made in a derivation
    stockPlans = call ./project/stock-plans.nix;
    planned = call ./project/planned.nix;
    planner = call ./project/planner.nix;
    repositoryAround = call ./project/repository-around.nix;
    onPlanner = call ./project/on-planner.nix;
    plannerSource = call ./project/planner-source.nix;
    stock = scope.projectFrom { plan = scope.stockPlans.image; inherit (scope.stockPlans) recipes sources; };
    stockWith = groups: scope.projectFrom { plan = scope.stockPlans.withGroups groups; inherit (scope.stockPlans) sources; };

    # From a plan to packages
    sourcesIn = call ./project/sources.nix;
    projectFrom = call ./project;
    withArchives = call ./native/archives.nix;
    condaPins = call ./native/pins.nix;
    conda = call ./native/link.nix;
    sourceOf = call ./python/source.nix;
    rustFor = call ./python/rust.nix;
    backendSpec = call ./python/backend-spec.nix;
    supplyOf = call ./python/supply.nix;
    installEditable = call ./python/install-editable.nix;
    buildWheel = call ./python/build-wheel.nix;
    installWheel = call ./python/install-wheel.nix;
    pythonEnv = call ./python/env.nix;
    pkgsFor = call ./pkgs;

    # From recipes to an image
    imageLayers = call ./image/layers.nix;
    copyCommands = call ./image/copy.nix;
    codeLayer = call ./image/code.nix;
    buildImage = call ./image;

    cli = call ./cli.nix;
    api = call ./api.nix;
    shells = call ./shells.nix;
    e2e = call ./e2e.nix;
    nixTests = call ../tests/nix;
    checks = call ./checks;
  };
in
scope
