# checkNeeds project package built: a list with the step that fails unless the lock has what the package turned out to
# need. It is empty for one whose needs were known without a build.
{ lib, runPython, tools }:
{ plan, ... }: { name, ... }: built:
with builtins;
let
  needs = plan.needs;
in
lib.optional (needs != null && needs.extras ? ${name}) (runPython {
  name = lib.storeName "${name}-needs";
  module = "rayflake_builders.wheel.needs";
  spec = {
    inherit name built;
    inherit (needs) lock markers overridden;
    extras = needs.extras.${name};
    versions = mapAttrs (_: package: package.version) (lib.byName (plan.packages ++ plan.own));
    libraries = [ tools.packaging ];
  };
})
