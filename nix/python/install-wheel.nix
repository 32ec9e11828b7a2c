# installWheel project package: a package of the plan, with `installed`, the derivation that holds its files for /usr.
{ lib, buildWheel, checkNeeds, conda, runPython, sourceOf, tools }:
project: package:
let
  inherit (package) name;
  source = sourceOf project package;
  patches = map (name: { inherit name; path = project.sources.patch name; }) (project.settings.patches.${name} or [ ]);

  installation = {
    inherit name patches;
    inherit (project) python pythonVersion;
    wheel = if package.build == null then source else buildWheel project package source;
    file = if package.build == null then package.file else null;
    leaveOut = project.leaveOut name;
    unused = (import ../image/unused-files.nix).wheel name;
    patchTool = if patches == [ ] then null else conda.forUsr "patch" [ project.native.packages.patch ];
  };
in
package // {
  inherit installation;
  checks = checkNeeds project package installation.wheel;
  installed = runPython {
    name = lib.storeName "${name}-${toString package.version}";
    module = "rayflake_builders.wheel.install";
    allowedReferences = [ ];
    spec = installation // { libraries = [ tools.installer ]; };
  };
}
