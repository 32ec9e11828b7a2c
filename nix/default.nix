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

    # From the locks and the settings to the plan
    pep440 = call ./locks/poetry/pep440.nix;
    allowsVersion = call ./locks/poetry/allows-version.nix;
    markers = call ./locks/poetry/markers.nix;
    chooseFile = call ./locks/poetry/choose-file.nix;
    contentHash = call ./locks/poetry/content-hash.nix;
    readPoetryLock = call ./locks/poetry/lock.nix;
    poetryPackage = call ./locks/poetry/package.nix;
    selectFromPoetry = call ./locks/poetry;
    readRecord = call ./locks/record.nix;
    readRecorded = call ./locks/recorded.nix;
    readWorkbench = call ./locks/workbench.nix;
    readCondaLock = call ./locks/conda.nix;
    stockNative = call ./locks/stock-native.nix;
    stockWheels = call ./python/stock;
    readSettings = call ./project/settings.nix;
    layerOf = call ./layers.nix;
    planOf = call ./plan.nix;

    # From the plan to packages
    selectFiles = call ./project/select-files.nix;
    sourcesIn = call ./project/sources.nix;
    projectFrom = call ./project;
    loadProject = arguments: let plan = scope.planOf arguments; in scope.projectFrom plan (scope.sourcesIn arguments.projectDir plan);
    stock = scope.loadProject { projectDir = ../.; };
    stockWith = groups: scope.loadProject { projectDir = ../.; overrides = { inherit groups; }; };
    withArchives = call ./native/archives.nix;
    conda = call ./native/link.nix;
    sourceOf = call ./python/source.nix;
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
    userOf = call ./image/user.nix;
    rootfs = call ./image/rootfs.nix;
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
