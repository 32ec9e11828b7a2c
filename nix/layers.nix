# What decides the layers: a rule on the package alone, so that one changed package changes one layer.
# layers.json has the tables, which python/rayflake/project/layers.py reads too. docs/architecture.md gives the reasons.
{ lib }:
with builtins;
let
  rules = fromJSON (readFile ./layers.json);

  lookUp = table: otherwise: name: head (lib.findFirst (row: lib.matches (lib.last row) name) [ otherwise ] table);
  bucket = kind: name: "${kind}-${toString (bitAnd (fromTOML "n = 0x${substring 0 2 (hashString "sha256" name)}").n 3)}";
in
{
  # `isBase` says whether every image has the package.
  native = isBase: package: lookUp rules.native
    (if isBase then "system" else if elem "python" package.depends then "native-python" else "added-native")
    package.name;

  wheel = package:
    let
      inherit (package) name;
      isPure = package.build == null && lib.matches ".*-none-any[.]whl" package.file;
      standsAlone = lib.matches rules.alone name || !isPure && lib.matches rules.aloneIfCompiled name
        || package.size or 0 >= rules.aloneFromBytes || package.build.cuda-architectures or [ ] != [ ];
    in
    lookUp rules.wheels
      (if standsAlone then "wheel-${name}"
      else if package.origin.kind == "folder" then "folders"
      else if package.build != null then bucket "built" name
      else bucket (if isPure then "pure" else "compiled") name)
      name;

  # The names from the bottom of the image to the top: what seldom changes comes first, since a node unpacks again
  # every layer above a changed one.
  inOrder = names:
    let
      fixed = map head rules.native ++ [ "system" ] ++ map head rules.wheels;
      rest = sort lessThan (filter (name: !elem name fixed) names);
    in
    filter (name: elem name names) fixed
    ++ concatMap (kind: filter (lib.hasPrefix kind) rest)
      [ "wheel-" "workbench" "added-native" "native-python" "built-" "compiled-" "pure-" "folders" ];
}
