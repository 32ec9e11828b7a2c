# The functions that other flakes call.
{ buildImage, planned, planner }:
{
  # mkPoetryEnv { projectDir = ./.; groups = [ "main" "dev" ]; } is a derivation with bin/python.
  mkPoetryEnv = { projectDir, groups ? [ "main" ], extras ? [ ] }:
    (planned { inherit projectDir; overrides = { inherit groups extras; }; isImage = false; }).env;

  # mkImage { projectDir = ./.; image = "ec2"; tag = "v2"; } is an image like `eks-image`.
  # `variant` names one of the project's. Any other argument replaces the setting of its name in [tool.rayflake].
  mkImage = { projectDir, image ? "eks", ... }@arguments:
    buildImage (planned { inherit projectDir; overrides = removeAttrs arguments [ "projectDir" "image" ]; }) image
    # For a binary cache: an evaluation needs it before any layer.
    // { inherit planner; };

  imagesOf = project: builtins.listToAttrs (map
    (kind: { name = "${kind}-image"; value = buildImage project kind; })
    (builtins.attrNames project.recipes.images));
}
