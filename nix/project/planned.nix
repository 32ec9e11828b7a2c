# planned { projectDir, overrides, isImage }: a project, as `projectFrom` gives it. The CLI's own planner runs in a
# derivation, and its result is imported.
{ lib, cli, planner, plannerSource, projectFrom, sourcesIn, targets }:
{ projectDir, overrides ? { }, isImage ? true }:
with builtins;
let
  folder = plannerSource projectDir;
  run = derivation {
    name = "rayflake-plan";
    inherit (targets) system;
    builder = "${planner}/bin/python";
    args = [ "-Xutf8" "-Bm" "rayflake.plan.for_nix" ];
    # Nix starts it by its bare name, so Python finds its own environment here.
    PATH = "${planner}/bin:${planner.prefix}/bin";
    PYTHONPATH = "${cli.source}/python";
    request = toJSON { inherit folder isImage; overrides = lib.plainJson overrides; };
    preferLocalBuild = true;
  };
  result = fromJSON (unsafeDiscardStringContext (readFile "${run}/result.json"));
  project = projectFrom result.plan (sourcesIn { inherit folder; inherit (result) places; copies = "${run}/copies"; });
in
if result ? error then lib.fail result.error
else foldl' (value: warning: trace "rayflake: warning: ${warning}" value) project result.warnings
