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
    stock = scope.projectFrom scope.stockPlans.image scope.stockPlans.sources;
    stockWith = groups: scope.projectFrom (scope.stockPlans.withGroups groups) scope.stockPlans.sources;

    # From a plan to packages
    sourcesIn = call ./project/sources.nix;
    projectFrom = call ./project;
    withArchives = call ./native/archives.nix;
    condaPins = call ./native/pins.nix;
    conda = call ./native/link.nix;
    sourceOf = call ./python/source.nix;
    rustFor = call ./python/rust.nix;
    backendSpec = call ./python/backend-spec.nix;
    checkNeeds = call ./python/check-needs.nix;
    installEditable = call ./python/install-editable.nix;
    buildWheel = call ./python/build-wheel.nix;
    installWheel = call ./python/install-wheel.nix;
    pythonEnv = call ./python/env.nix;
    pkgsFor = call ./pkgs;

    # From packages to an image
    imagePart = call ./image/part.nix;
    buildLayer = call ./image/layer.nix;
    packageLayers = call ./image/package-layers.nix;
    efaStack = call ./image/efa.nix;
    addedFiles = call ./image/added-files.nix;
    loaderIndex = call ./image/loader-index.nix;
    commandLayer = call ./image/commands.nix;
    rootfs = call ./image/rootfs.nix;
    imageEnvironment = call ./image/environment.nix;
    stepLayers = call ./image/steps.nix;
    imageConfig = call ./image/config.nix;
    inventoryOf = call ./image/inventory.nix;
    audit = call ./image/audit.nix;
    copyCommands = call ./image/copy.nix;
    buildSbom = call ./image/sbom.nix;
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
