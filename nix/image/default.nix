# buildImage project "eks": nix2container's image JSON, with `oci`, `sbom` and the copyTo family.
{ lib, addCode, buildLayer, buildSbom, cli, copyCommands, efaStack, imageConfig, layerOf, loaderIndex, nix2container, rootfs }:
project: kindName:
with builtins;
let
  inherit (project) settings;
  kinds = import ./kinds.nix;
  kind = kinds.${kindName} or (lib.fail "there is no image `${kindName}`. Choose from: ${lib.commas (attrNames kinds)}.")
    // { name = kindName; };
  layer = buildLayer project;
  pythonFolder = "/usr/lib/python${project.pythonVersion}";

  efa = efaStack project kind;
  unusedFiles = import ../project/unused-files.nix;
  native = map (package: package // { leaveOut = project.leaveOut package.name; unused = unusedFiles.native package.name; })
    (attrValues (removeAttrs project.native.packages efa.replaces));
  wheels = attrValues project.packages;

  lockedNames = map (package: lib.normalizeName package.name) (attrValues project.native.packages ++ wheels);
  unknownNames = attrNames (removeAttrs settings.leave-out lockedNames);

  nativeByLayer = groupBy (package: layerOf.native package.name) native;
  wheelsByLayer = groupBy (package: layerOf.wheel package.name) wheels;
  packageLayers = map
    (name: layer name {
      packages = nativeByLayer.${name} or [ ];
      trees = map (package: { source = package.installed; target = "/usr"; }) (wheelsByLayer.${name} or [ ]);
      compile = lib.optional (name == layerOf.native "python") pythonFolder;
    })
    (filter (name: nativeByLayer ? ${name} || wheelsByLayer ? ${name}) layerOf.order);

  inventory = {
    version = 1;
    inherit (project) name;
    image = kindName;
    packages = map
      (package: {
        type = "conda";
        inherit (package) name version file sha256 license build subdir;
        layer = layerOf.native package.name;
        builtFromSource = false;
      })
      native ++ map
      (package: {
        type = "pypi";
        inherit (package) name version;
        inherit (package.source) file sha256;
        layer = layerOf.wheel package.name;
        builtFromSource = !package.source.isWheel;
      })
      wheels ++ efa.inventory;
  };

  index = loaderIndex project native efa.trees;

  imageName = if settings.name != null then settings.name else project.name;
  imageTag = if settings.tag != null then settings.tag else kindName;

  base = {
    inherit kindName nix2container;
    tag = imageTag;
    config = imageConfig project kind;
    belowCode = packageLayers ++ efa.layers ++ [
      (layer "loader" { trees = [{ source = index; target = "/"; }]; })
      (layer "rayflake" (cli.layer project))
    ];
    # eks and ec2 differ in this layer alone.
    aboveCode = [
      (layer "inventory" {
        files = rootfs project kind // { "usr/share/rayflake/inventory.json".text = toJSON inventory; };
      })
    ];
  };
  inherit (addCode project base) image layers oci;
in
if unknownNames != [ ] then lib.fail "`leave-out` names ${head unknownNames}, which is not in the image. Mend the name in pyproject.toml."
else image // copyCommands oci "${imageName}:${imageTag}" // rec {
  inherit base imageName imageTag inventory layers oci;
  wheels = mapAttrs (_: package: package.installed) project.packages;
  sbom = buildSbom { inherit inventory wheels; };
}
