# buildImage project "eks": nix2container's image JSON, with `oci`, `sbom` and the copyTo family.
{ lib, codeLayer, copyCommands, imageLayers, runPython }:
project: kind:
with builtins;
let
  inherit (project) plan settings;
  base = imageLayers.layersOf project kind;
  top = lib.last base;
  belowCode = lib.take (length base - 1) base;
  code = codeLayer project;
  layers = belowCode ++ code ++ [ top ];

  codeNeedsAudit = code != [ ] && (any (own: own.build != null) plan.own || project.sources.hasLibraries || plan.steps != [ ]);
  audit = runPython {
    name = "audit";
    module = "rayflake_builders.image.audit";
    spec = { inherit top; code = if codeNeedsAudit then belowCode ++ code else [ ]; ignore = settings.ignore-findings; };
  };

  imageName = if settings.name != null then settings.name else project.name;
  imageTag = if settings.tag != null then settings.tag else kind + (if settings.variant == null then "" else "-${settings.variant}");

  # It depends on the audit, so that no image comes of a fatal finding.
  assemble = name: module: more: runPython { inherit name module; spec = { inherit audit layers; } // more; };
  image = assemble "image-${kind}.json" "rayflake_builders.image.image_json" { };
  oci = assemble "image-${kind}-oci" "rayflake_builders.image.oci_layout" { inherit (settings) lazy; tag = imageTag; };
in
image // copyCommands oci "${imageName}:${imageTag}" settings.lazy // {
  inherit audit imageName imageTag layers oci;
  inherit (top.recipe) inventory;
  sbom = runPython {
    name = "sbom";
    module = "rayflake.supply_chain.sbom.builder";
    dataFiles = [ "rayflake/supply_chain/sbom/spdx-ids.txt" ];
    spec.layers = base;
  };
}
