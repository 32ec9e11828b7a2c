# readSettings table: [tool.rayflake] with its defaults. The CLI checks the values too, against the same schema.
{ lib }:
with builtins;
let
  schema = fromJSON (readFile ./settings.schema.json);
  users = fromJSON (readFile ../../python/rayflake/users.json);

  withDefaults = where: { properties, ... }: given:
    let unknown = attrNames (removeAttrs given (attrNames properties)); in
    if unknown == [ ] then mapAttrs (_: rule: rule.default) properties // given
    else lib.fail "[${where}] has no setting `${head unknown}`. It has: ${lib.commas (attrNames properties)}.";

  byPackage = table: listToAttrs (lib.mapAttrsToList (name: value: { name = lib.normalizeName name; inherit value; }) table);
in
table:
let
  # How an image is deployed is no part of it.
  settings = removeAttrs (withDefaults "tool.rayflake" schema ({ user = users.default; } // table)) [ "manifest" ];
  source = byPackage settings.source;
in
if settings.lazy && table.compression or null == "zstd"
then lib.fail "[tool.rayflake] has `lazy`, and SOCI reads gzip layers alone. Take `compression` out."
else settings // {
  compression = if settings.lazy then "gzip" else settings.compression;
  inherit source;
  leave-out = byPackage settings.leave-out;
  patches = byPackage settings.patches;
  sourceOf = name: withDefaults "tool.rayflake.source.${name}" schema."$defs".source (source.${name} or { });
}
