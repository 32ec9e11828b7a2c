# selectFiles { root, include, exclude }: the files to take from a folder, relative to it.
# It lists only the folders that a pattern can reach, and reads no file.
{ lib }:
{ root, include, exclude }:
with builtins;
let
  # Taken only when `include` spells out the name.
  private = [
    ".env" ".env.*" "*.env" ".envrc" ".git" ".git-credentials" ".ssh" ".aws" ".kube" ".docker" ".gnupg" ".netrc" ".pypirc"
    "auth.toml" "*.pem" "*.key" "*.p12" "*.pfx" "id_rsa*" "id_dsa*" "id_ecdsa*" "id_ed25519*" "*.tfstate*"
  ];
  litter = [ "__pycache__" "*.pyc" ".venv" ".*_cache" ".hypothesis" ".ipynb_checkpoints" ".DS_Store" "/.rayflake" "/result" ];

  names = pattern: filter (name: name != "" && name != ".") (lib.splitOn "/" pattern);
  special = lib.characters ".+()[{|^$\\";
  nameRegex = name: if name == "**" then "(/[^/]+)*" else
    "/" + replaceStrings ([ "*" "?" ] ++ special) ([ "[^/]*" "[^/]" ] ++ map (character: "\\${character}") special) name;
  pathRegex = parts: concatStringsSep "" (map nameRegex parts);
  anyOf = regexes: if regexes == [ ] then _: false else lib.matches (concatStringsSep "|" (map (regex: "(${regex})") regexes));

  # As in .gitignore, an exclusion with no slash before its end holds at any depth.
  anywhere = pattern: pathRegex (lib.optional (!lib.matches ".*/.+" pattern) "**" ++ names pattern);
  isExcluded = anyOf (map anywhere (exclude ++ litter));
  isPrivate = anyOf (map anywhere private);
  isIncluded = anyOf (map (pattern: pathRegex (names pattern ++ [ "**" ])) include);
  leadsToIncluded = anyOf (concatMap (pattern: genList (count: pathRegex (lib.take (count + 1) (names pattern))) (length (names pattern))) include);
  isSpelledOut = path: any (pattern: lib.hasPrefix "${path}/" "/${concatStringsSep "/" (names pattern)}/") include;

  walk = folder: concatLists (lib.mapAttrsToList
    (name: type:
      let path = "${folder}/${name}"; in
      if isExcluded path || isPrivate (lib.toLower path) && !isSpelledOut path then [ ]
      else if type == "directory" then (if isIncluded path || leadsToIncluded path then walk path else [ ])
      else lib.optional (type != "unknown" && isIncluded path) (substring 1 (stringLength path) path))
    (readDir (root + "${folder}/")));
in
if include == [ ] then [ ] else walk ""
