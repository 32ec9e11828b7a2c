# From recipes to layers. python/rayflake/plan/recipe/image.py writes the recipes, and python/rayflake_make has the makers.
#   layerOf project { } recipe   one that reads no other layer
#   layersOf project kind        all of an image's but the code, bottom first
# `project.efaParts` stands in for the pinned parts, so that they can be composed where GitHub is out of reach.
{ lib, fetch, pkgsFor, runPython, supplyOf, tools }:
with builtins;
let
  download = project: sha256:
    let
      given = concatLists (lib.mapAttrsToList (path: map (each: each // { inherit path; })) project.settings.files);
      file = lib.findFirst (each: lib.toLower each.sha256 == sha256) null given;
    in
    fetch { kind = "url"; inherit (file) url; inherit sha256; file = if file.unpack then "archive" else baseNameOf file.path; setting = "files"; };

  # A tar of what it wrote.
  run = project: layers: step: runPython ({
    name = lib.storeName "step-${step.name}.tar";
    module = "rayflake_builders.step.run";
    spec = {
      step = lib.plainJson step;
      layers = map (name: layers.${name}) step.below;
      files = if step.has_files then project.sources.ofStep step.name else null;
      libraries = [ tools.kingfisher ];
      libstdcxx = "${tools.libstdcxx}/lib/libstdc++.so.6";
    };
  } // lib.optionalAttrs step.network {
    # `rayflake fetch` adds it under this name.
    name = "network-step.tar";
    outputHash = step.sha256;
    outputHashAlgo = "sha256";
    outputHashMode = "flat";
    preferLocalBuild = true;
    impureEnvVars = step.secrets ++ [
      "http_proxy" "https_proxy" "no_proxy" "HTTP_PROXY" "HTTPS_PROXY" "NO_PROXY" "PIP_INDEX_URL" "PIP_EXTRA_INDEX_URL"
      "HF_ENDPOINT" "HF_HUB_DISABLE_XET" "HF_HUB_DOWNLOAD_TIMEOUT" "HF_HUB_ETAG_TIMEOUT"
    ];
  });

  layerOf = project: { layers ? { }, steps ? { } }: { name, maker, kind, recipe, needs, below, data }: runPython {
    name = lib.storeName "layer-${name}";
    module = "rayflake_builders.image.layer";
    modules = [ maker ];
    dataFiles = data;
    spec = {
      inherit maker kind;
      recipe = lib.plainJson recipe;
      paths = lib.genAttrs needs (supplyOf project {
        pypi = name: (project.packages // project.tools).${name}.wheel;
        conda = name: project.archives.${name}.archive;
        file = download project;
        source = name: (project.efaParts or (pkgsFor project)).${name};
        step = name: run project layers steps.${name};
      });
      below = map (name: layers.${name}) below;
      shell = if recipe.activates or false then tools.shell else null;
    };
  } // { layer = name; inherit recipe; };
in
{
  inherit layerOf;

  layersOf = project: kind:
    let
      inherit (project.recipes) all images;
      image = images.${kind} or (lib.fail "there is no image `${kind}`. Choose from: ${lib.commas (attrNames images)}.");
      recipes = if image ? error then lib.fail image.error else map (elemAt all) image.layers;
      layers = mapAttrs (_: layerOf project { inherit layers; inherit (image) steps; }) (lib.byName recipes);
    in
    map (recipe: layers.${recipe.name}) recipes;
}
