# The few general helpers that Nix's builtins lack.
with builtins;
rec {
  fail = message: throw "rayflake: ${message}";

  optional = condition: value: if condition then [ value ] else [ ];
  optionalAttrs = condition: attrs: if condition then attrs else { };
  last = list: elemAt list (length list - 1);
  take = count: list: genList (elemAt list) (if count < length list then count else length list);
  findFirst = test: default: list: let found = filter test list; in if found == [ ] then default else head found;

  genAttrs = names: valueOf: listToAttrs (map (name: { inherit name; value = valueOf name; }) names);
  byName = list: listToAttrs (map (value: { inherit (value) name; inherit value; }) list);
  filterAttrs = test: attrs: removeAttrs attrs (filter (name: !test name attrs.${name}) (attrNames attrs));
  mapAttrsToList = f: attrs: attrValues (mapAttrs f attrs);
  only = names: intersectAttrs (genAttrs names (_: null));
  mergeAll = foldl' (merged: attrs: merged // attrs) { };

  characters = text: genList (index: substring index 1 text) (stringLength text);
  splitOn = regex: text: filter isString (split regex text);
  matches = regex: text: match regex text != null;
  hasPrefix = prefix: text: substring 0 (stringLength prefix) text == prefix;
  hasInfix = part: text: part == "" || replaceStrings [ part ] [ "" ] text != text;
  toLower = replaceStrings (characters "ABCDEFGHIJKLMNOPQRSTUVWXYZ") (characters "abcdefghijklmnopqrstuvwxyz");
  toInt = digits: fromJSON (head (match "0*([0-9]+)" digits));
  commas = concatStringsSep ", ";
  quoteForShell = text: "'${replaceStrings [ "'" ] [ "'\\''" ] text}'";

  # toJSON for a user's tables. The builtin takes one with a key `outPath` for a derivation.
  plainJson = value:
    if isAttrs value then "{${concatStringsSep "," (mapAttrsToList (key: item: "${toJSON key}:${plainJson item}") value)}}"
    else if isList value then "[${concatStringsSep "," (map plainJson value)}]"
    else toJSON value;

  # normalizeName "Ruamel.YAML" == "ruamel-yaml"
  normalizeName = name: toLower (concatStringsSep "-" (splitOn "[-_.]+" name));

  # moduleName "fetch/http.py" == "fetch.http"
  moduleName = replaceStrings [ ".py" "/" ] [ "" "." ];

  # storeName "torch-2.16.0+cu130 (1).whl" == "torch-2.16.0+cu130_1_.whl"
  storeName = name:
    let clean = concatStringsSep "_" (splitOn "^[.]|[^A-Za-z0-9+._-]+" name); excess = stringLength clean - 180;
    in if excess > 0 then substring excess 180 clean else clean;

  # The values of `attrs` that `names` lead to, through `dependenciesOf`, in order of name.
  closure = dependenciesOf: attrs: names:
    let
      nodes = wanted: map (key: { inherit key; }) (filter (name: attrs ? ${name}) wanted);
      reached = genericClosure { startSet = nodes names; operator = node: nodes (dependenciesOf attrs.${node.key}); };
    in
    map (name: attrs.${name}) (sort lessThan (map (node: node.key) reached));

  # The files below a folder, as paths relative to it.
  filesUnder = folder: concatLists (mapAttrsToList
    (name: type: if type == "directory" then map (file: "${name}/${file}") (filesUnder (folder + "/${name}")) else [ name ])
    (readDir folder));

  # A store copy of the named files and folders, without what tools leave in a checkout.
  copyEntries = name: root: entries:
    let
      start = stringLength (toString root) + 1;
      isLitter = file: matches "__pycache__|[.](git|hypothesis|rayflake|venv|.*_cache)|result(-.*)?" (baseNameOf file);
      leadsTo = file: entry: entry == "." || hasPrefix "${entry}/" "${file}/" || hasPrefix "${file}/" entry;
    in
    path { inherit name; path = root; filter = file: _: !isLitter file && any (leadsTo (substring start (-1) file)) entries; };

  # A store copy of the named files alone, so that no other file changes its hash.
  copyFiles = name: root: files:
    let
      parents = file: if file == "." then [ ] else [ file ] ++ parents (dirOf file);
      kept = genAttrs (concatMap parents files) (_: true);
      start = stringLength (toString root) + 1;
    in
    path { inherit name; path = root; filter = file: _: kept ? ${substring start (stringLength file) file}; };
}
