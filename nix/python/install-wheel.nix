# installWheel project package: a package of the plan, with its `wheel`, and the files of that as `installed` for /usr.
{ lib, buildWheel, runPython, sourceOf, supplyOf }:
project: package:
let
  inherit (package) name;
  source = sourceOf project package;
  wheel = if package.build == null then source else buildWheel project package source;
  patches = project.settings.patches.${name} or [ ];
  needs = [ "pypi:${name}" "program:python" ] ++ map (file: "patch:${file}") patches ++ lib.optional (patches != [ ]) "program:patch";
in
package // {
  inherit wheel;
  installed = runPython {
    name = lib.storeName "${name}-${toString package.version}";
    module = "rayflake_builders.wheel.install";
    allowedReferences = [ ];
    spec = {
      wheel = { inherit name patches; file = if package.build == null then package.file else null; leave_out = project.settings.leave-out.${name} or [ ]; };
      release = project.pythonVersion;
      paths = lib.genAttrs needs (supplyOf project { pypi = _: wheel; });
    };
  };
}
