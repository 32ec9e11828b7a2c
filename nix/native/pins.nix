# condaPins packages: pinned conda packages by name, each with its download as `archive`, and what some of them need.
{ lib, withArchives }:
pinned:
let packages = withArchives pinned; in
{
  inherit packages;
  closureOf = lib.closure (package: package.depends) packages;
}
