# buildImage project "eks": nix2container's image JSON, with `oci`, `sbom` and the copyTo family.
{ lib, addedFiles, audit, buildLayer, buildSbom, codeLayer, commandLayer, copyCommands, efaStack, imageConfig
, imageEnvironment, inventoryOf, loaderIndex, packageLayers, rootfs, runPython, stepLayers, targets }:
project: kindName:
with builtins;
let
  inherit (project) plan settings;
  inherit (plan.images) kinds;
  kind = kinds.${kindName} or (lib.fail "there is no image `${kindName}`. Choose from: ${lib.commas (attrNames kinds)}.")
    // { name = kindName; };
  ownTree = source: { inherit source; target = "/"; owner = "rayflake"; };

  efa = efaStack project kind;
  packages = packageLayers project efa.replaces;
  added = addedFiles project (rootfs project kind);
  installed = packages.all ++ efa.layers ++ added.layers;
  indexed = installed ++ [ (buildLayer project "loader" { trees = [ (ownTree (loaderIndex { layers = installed; })) ]; }) ];
  commands = [ (commandLayer project) ];
  code = codeLayer project;

  environment = imageEnvironment project kind packages.activating;
  # A step needs /etc and the rest of an ordinary system, and may change them. So they then lie below it.
  etc = lib.optional (plan.steps != [ ]) (buildLayer project "etc" { files = added.system; });
  steps = stepLayers project environment (indexed ++ commands ++ etc);
  stepped = map (step: step.layer) steps;
  belowCode = indexed ++ commands ++ etc ++ stepped;

  config = imageConfig project kind environment inventory { layers = belowCode; inherit (added) system; };
  inventory = inventoryOf plan kindName efa;
  # Without steps, eks and ec2 differ in this layer alone.
  top = buildLayer project "inventory" {
    trees = [ (ownTree "${config}/root") ]
      ++ lib.optional (steps != [ ]) (ownTree (loaderIndex { layers = indexed ++ stepped; cacheOnly = true; }));
    files = lib.optionalAttrs (etc == [ ]) added.system // {
      # For the image's `uv`.
      "usr/share/rayflake/choices.json".text = toJSON { project = plan.project.name; inherit (plan) lock; inherit (settings) extras groups; };
    };
  };
  layers = belowCode ++ code ++ [ top ];

  codeNeedsAudit = code != [ ] && (any (own: own.build != null) plan.own || project.sources.hasLibraries || steps != [ ]);
  baseAudit = audit project { inherit config; layers = indexed ++ stepped; };
  audits = [ baseAudit ]
    ++ lib.optional codeNeedsAudit (audit project { inherit config; layers = indexed ++ stepped ++ code; lastOnly = true; });

  imageName = if settings.name != null then settings.name else project.name;
  imageTag = if settings.tag != null then settings.tag else kindName + (if settings.variant == null then "" else "-${settings.variant}");

  # It depends on the audits, so that no image comes of a fatal finding.
  assemble = name: module: more: runPython {
    inherit name module;
    spec = { inherit audits config layers; arch = targets.ociArch; } // more;
  };
  image = assemble "image-${kindName}.json" "rayflake_builders.image.image_json" { };
  oci = assemble "image-${kindName}-oci" "rayflake_builders.image.oci_layout" { inherit (settings) lazy; tag = imageTag; };

  wheels = project.packages // project.tools;
in
image // copyCommands oci "${imageName}:${imageTag}" settings.lazy // {
  inherit audits code imageName imageTag inventory layers oci steps;
  wheels = mapAttrs (_: package: package.installed) wheels;
  sbom = buildSbom {
    inherit inventory;
    layers = packages.all ++ stepped;
    # Only with steps does the list of packages follow from more than the plan.
    config = if steps == [ ] then null else config;
  };
  # What doesn't depend on the project's code, and so can be reused. The code goes below the last of these layers.
  parts = belowCode ++ [ top config baseAudit ];
}
