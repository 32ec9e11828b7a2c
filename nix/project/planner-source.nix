# plannerSource projectDir overrides: the project's `folder` in the store, where the planner can read it. For one outside
# a flake, also its `repository` and a file with the names of what was `leftBehind`.
{ lib, onPlanner, repositoryAround }:
projectDir: overrides:
with builtins;
let
  folder = if isPath projectDir then projectDir else toString projectDir;

  # A flake is in the store already. All of it is taken, since a workspace or a path dependency may lie above the project.
  topOf = place: if toString (dirOf place) == storeDir then place else topOf (dirOf place);
  flake = topOf folder;
  inFlake = "${path { path = flake; name = "source"; }}${substring (stringLength (toString flake)) (-1) (toString folder)}";

  # Any other folder must be copied there, where every user can read it. So the usual secrets stay behind.
  rules = fromJSON (readFile ../../python/rayflake/data/files.json);
  isNamedIn = globs: lib.matches (concatStringsSep "|" (map (replaceStrings [ "." "*" ] [ "[.]" ".*" ]) globs));
  mayBeCopied = file: type:
    let name = lib.toLower (baseNameOf file); plain = head (split "(${rules.endOfBackup})$" name); in
    type != "unknown" && !isNamedIn rules.litter name && (
      if lib.matches ".*[.]pem" name then type == "regular" && !lib.hasInfix "PRIVATE KEY" (readFile file)
      else if isNamedIn rules.private plain then type == "regular" && setsOnlyHarmlessVariables file name
      else type == "directory" || !isNamedIn rules.likelyPrivate plain || isNamedIn (rules.source ++ rules.compiledSource) name
        || lib.matches ".*/${rules.workflows}" (dirOf file));
  setsOnlyHarmlessVariables = file: name: lib.matches rules.variablesOfATask name && !lib.matches rules.variablesOfAStage name
    && lib.hasInfix "=" (readFile file) && all (lib.matches rules.harmlessVariable) (lib.splitOn "\n" (readFile file));

  # So does what an ignore file or `exclude` names. Python says which files those are, from their names.
  relative = substring (stringLength (toString folder) + 1) (-1);
  namesUnder = place: concatLists (lib.mapAttrsToList
    (name: type: let file = "${place}/${name}"; in
      if !mayBeCopied file type then [ ] else if type == "directory" then namesUnder file else [ (relative file) ])
    (readDir place));
  names = namesUnder (toString folder);
  isDefining = name: isNamedIn (rules.ofTheProject ++ rules.buildScripts ++ rules.mayNameAnIndex ++ rules.requirements) (baseNameOf name)
    || lib.matches "(.*/)?requirements/[^/]*[.](txt|in)" name;
  isAlwaysCopied = name: isDefining name || lib.matches "(.*/)?([.]gitignore|[.]gitattributes|(Dockerfile)?[.]dockerignore)" name;
  copyOf = isWanted: path {
    path = folder;
    name = "source";
    filter = file: type: mayBeCopied file type && (type == "directory" || isAlwaysCopied (relative file) || isWanted (relative file));
  };
  repository = repositoryAround (toString folder);
  leftBehind = onPlanner "rayflake.plan.code.left_behind" {
    name = "rayflake-left-behind";
    request = toJSON { inherit repository; definitions = copyOf (_: false); overrides = lib.plainJson overrides; };
    names = concatStringsSep "\n" (filter (name: !isAlwaysCopied name) names);
    defining = concatStringsSep "\n" (filter isDefining names);
    passAsFile = [ "names" "defining" ];
  };
  isLeft = lib.genAttrs (lib.splitOn "\n" (unsafeDiscardStringContext (readFile leftBehind))) (_: true);
in
if lib.hasPrefix "${storeDir}/" (toString folder) then { folder = inFlake; leftBehind = null; repository = null; }
else { folder = copyOf (name: !isLeft ? ${name}); inherit leftBehind repository; }
