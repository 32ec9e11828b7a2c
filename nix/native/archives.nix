# withArchives packages: locked conda packages by name, each with its download as `archive`.
# Their layers are left out, so that a prefix doesn't depend on those.
{ lib, fetch }:
packages: lib.byName (map
  (package: removeAttrs package [ "layer" ] // { archive = fetch { kind = "conda"; inherit (package) subdir file sha256; }; })
  packages)
