# packageLayers project replaced: the layers with a plan's packages, bottom first, but for the `replaced` native ones.
# `activating` are those among them whose packages may set variables.
{ lib, buildLayer, withArchives }:
project: replaced:
with builtins;
let
  wheels = project.packages // project.tools;
  native = withArchives project.plan.native;
  unusedFiles = import ./unused-files.nix;

  toLink = { name, layer, ... }: native.${name} // {
    leaveOut = project.leaveOut name;
    unused = unusedFiles.native name;
    displacedBy = if layer == "native-python" then attrNames wheels else [ ];
  };
  nativeByLayer = groupBy (package: package.layer) (filter (package: !elem package.name replaced) project.plan.native);
  wheelsByLayer = groupBy (package: package.layer) (attrValues wheels);
  isAdded = name: elem name [ "added-native" "native-python" ];

  # The big layers install their wheels themselves, so that the store never holds those gigabytes unpacked.
  # Small wheels are installed once each, so that a new one beside them costs little.
  installsItself = name: !lib.matches "(built|compiled|pure)-.|folders" name;

  layerNamed = name: let own = wheelsByLayer.${name} or [ ]; in buildLayer project name {
    packages = map toLink (nativeByLayer.${name} or [ ]);
    activate = isAdded name;
    wheels = if installsItself name then map (package: package.installation) own else [ ];
    trees = if installsItself name then [ ] else map (package: { source = package.installed; target = "/usr"; owner = "pypi:${package.name}"; }) own;
    files = lib.optionalAttrs (name == "workbench") {
      "usr/bin/rayflake-workbench" = { mode = "755"; text = readFile ./workbench.py; };
    };
    compile = lib.optional (name == "python") "/usr/lib/python${project.pythonVersion}";
  };
  names = filter (name: nativeByLayer ? ${name} || wheelsByLayer ? ${name} || name == "workbench") project.plan.layers;
  byName = lib.genAttrs names layerNamed;
in
{
  all = map (name: byName.${name}) names;
  activating = map (name: byName.${name}) (filter isAdded names);
}
