# readWorkbench { recorded, locked, platform }: the workbench's packages that the project's lock lacks, once it is clear
# that they still fit it. python/rayflake/project/locks/workbench.py has the same rule.
{ lib }:
{ recorded, locked, platform }:
with builtins;
let
  takenOver = partition (package: locked ? ${package.name}) recorded.packages;
  shared = recorded.shared // mapAttrs (_: package: package.version) (lib.byName takenOver.right);
  isCurrent = recorded != null && recorded.target == [ platform.python platform.glibc ]
    && all (name: locked ? ${name} && locked.${name}.version == shared.${name}) (attrNames shared);
in
if isCurrent then takenOver.wrong
else lib.fail "rayflake.lock is stale or missing: `workbench` is new, or a package that it shares with the project has moved. Run `rayflake lock` in the project's folder."
