# planOf { projectDir, overrides }: the plan, which is all that the builders learn of a project's locks and settings.
# python/rayflake/project/plan.py makes the same value for the CLI, and docs/architecture.md describes it.
{ lib, allowsVersion, layerOf, readPoetryLock, readRecord, readRecorded, readSettings, readWorkbench, selectFromPoetry, stockNative, stockWheels, targets }:
{ projectDir, overrides ? { } }:
with builtins;
let
  has = name: pathExists (projectDir + "/${name}");
  pyprojectIn = folder: if has "${folder}/pyproject.toml" then fromTOML (readFile (projectDir + "/${folder}/pyproject.toml")) else { };
  pyproject =
    if has "pyproject.toml" || has "rayflake.lock" then pyprojectIn "."
    else lib.fail "${toString projectDir} has no pyproject.toml. In a flake, git must know the file.";
  settings = readSettings (pyproject.tool.rayflake or { } // overrides);
  record = if has "rayflake.lock" then readRecord (projectDir + "/rayflake.lock")
    else { specs = [ ]; git = { }; backends = { }; packages = null; python = null; workbench = null; };

  usesPoetry = if settings.lock != null then settings.lock == "poetry.lock" else has "poetry.lock" || record.python == null && pyproject ? tool.poetry;
  poetryLock = readPoetryLock { inherit projectDir pyproject; };
  selection =
    if usesPoetry then selectFromPoetry { inherit pyproject settings record pythonVersion; lock = poetryLock; target = platform; }
    else readRecorded { inherit projectDir pyproject settings record; };

  pinned = if record.packages == null then null else lib.byName record.packages;
  glibcPackage = "sysroot_${targets.condaSubdir}";
  pinnedRelease = name: targets.releaseOf pinned.${name}.version;
  allowsRelease = release: any (patch: allowsVersion poetryLock.pythons "${release}.${toString patch}") (genList (patch: patch) 40);
  supported = what: known: version: if elem version known then version
    else lib.fail "there is no image with ${what} ${version}. Choose from: ${lib.commas (sort lessThan known)}.";
  platform = {
    inherit (targets) arch;
    python = supported "Python" targets.pythons (
      if settings.python != null then settings.python
      else if !usesPoetry then seq selection (pinnedRelease "python")
      else lib.findFirst allowsRelease (lib.fail "the project is for Python ${poetryLock.pythons}, and images have ${lib.commas (sort lessThan targets.pythons)}. Widen `requires-python`, and run `rayflake lock`.") targets.pythons);
    glibc = supported "glibc" targets.glibcs (
      if settings.glibc != null then settings.glibc else if pinned == null then head targets.glibcs else pinnedRelease glibcPackage);
  };

  base = stockNative { inherit (platform) python glibc; };
  stale = what: lib.fail "rayflake.lock is stale or missing: ${what} has changed. Run `rayflake lock` in the project's folder.";
  native =
    if sort lessThan record.specs != sort lessThan settings.native-packages then stale "`native-packages`"
    else if pinned == null then base
    else if pinnedRelease "python" != platform.python then stale "the project's Python"
    else if pinnedRelease glibcPackage != platform.glibc then stale "`glibc`"
    else pinned;
  pythonVersion =
    if !usesPoetry || allowsVersion poetryLock.pythons native.python.version then native.python.version
    else lib.fail "the project is for Python ${poetryLock.pythons}, and the image has ${native.python.version}. Mend `requires-python` or the `python` setting, and run `rayflake lock`.";

  stock = stockWheels platform pythonVersion;
  locked = lib.byName selection.packages;

  withBuild = package: package // {
    build = if package.build == null then null else
    let
      inherit (package) build;
      own = settings.sourceOf package.name;
      isIsolated = other: other.build.isolated or true;
      requires = stock.frontend // (if build.backends == null then stock.backends else lib.byName build.backends)
        // lib.byName (build.alongside or [ ])
        // lib.optionalAttrs (!isIsolated package) (lib.filterAttrs (_: isIsolated) locked);
    in
    {
      inherit (own) cuda-architectures jobs patches;
      environment = build.environment or { } // own.environment;
      config-settings = build.config-settings or { };
      requires = map withBuild (attrValues (removeAttrs requires [ package.name ]));
    };
  };
  inLayers = packages: map (package: package // { layer = layerOf.wheel package; }) (map withBuild packages);

  tools = removeAttrs (stock.main // lib.optionalAttrs (locked ? ray) stock.ray) (attrNames locked);
  workbench = if !settings.workbench then [ ] else readWorkbench {
    inherit platform;
    recorded = record.workbench;
    locked = lib.byName (map (package: package // { name = lib.normalizeName package.name; })
      (filter (package: !base ? ${package.name} && elem "python" package.depends) (attrValues native)))
      // lib.byName (selection.packages ++ selection.own);
  };

  # A Python package that the lock holds too comes from the lock alone.
  isDisplaced = package: locked ? ${lib.normalizeName package.name} && !base ? ${package.name} && elem "python" package.depends;
  metadata = pyproject.tool.poetry or { } // pyproject.project or { };
  urls = listToAttrs (lib.mapAttrsToList (name: value: { name = lib.toLower name; inherit value; }) (pyproject.project.urls or { }));

  installedNative = filter (package: !isDisplaced package) (attrValues native);
in
{
  version = 1;
  pins = "sha256:" + hashString "sha256" (toJSON (map (package: [ package.name package.sha256 ]) (installedNative ++ selection.packages)));
  inherit (selection) lock;
  project = {
    name = lib.normalizeName (metadata.name or "rayflake-project");
    version = metadata.version or "0";
    description = metadata.description or "";
    repository = urls.repository or urls.source or metadata.repository or "";
  };
  target = platform // { cuda = targets.cudaOf selection.packages; };
  settings = removeAttrs settings [ "sourceOf" ];

  # What could be built before images were audited gets warnings in place of errors.
  lenient = usesPoetry && platform.python == head targets.pythons && platform.glibc == head targets.glibcs;

  native = map (package: package // { layer = layerOf.native (base ? ${package.name}) package; }) installedNative;
  packages = inLayers selection.packages;
  tools = inLayers (attrValues tools)
    ++ map (package: package // { layer = "workbench"; }) (filter (package: !tools ? ${package.name}) workbench);
  own = map
    (own: let found = pyprojectIn own.path; in withBuild own // {
      pyproject = { project = found.project or { }; tool = lib.only [ "flit" "hatch" "pdm" "poetry" "setuptools" ] (found.tool or { }); }
        // { build-backend = found.tool.uv.build-backend or { }; };
    })
    selection.own;
}
