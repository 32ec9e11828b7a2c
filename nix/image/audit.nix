# audit project { layers, config, lastOnly }: a folder whose findings.json says what will not work in those layers.
# A fatal finding fails the build.
{ imagePart }:
project: { layers, config, lastOnly ? false }: imagePart project {
  name = if lastOnly then "audit-of-code" else "audit";
  module = "rayflake_builders.image.audit";
  spec = {
    inherit layers config lastOnly;
    ignore = project.settings.ignore-findings;
  };
}
