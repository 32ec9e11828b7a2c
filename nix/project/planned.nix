# planned { projectDir, overrides, isImage }: a project, as `projectFrom` gives it. The CLI's own planner runs in a
# derivation, and its result is imported.
{ lib, onPlanner, plannerSource, projectFrom, sourcesIn }:
{ projectDir, overrides ? { }, isImage ? true }:
with builtins;
let
  inherit (plannerSource projectDir overrides) folder leftBehind repository;
  run = onPlanner "rayflake.plan.for_nix" {
    name = "rayflake-plan";
    request = toJSON { inherit folder isImage leftBehind repository; overrides = lib.plainJson overrides; };
  };
  result = fromJSON (unsafeDiscardStringContext (readFile "${run}/result.json"));
  project = projectFrom {
    inherit (result) plan recipes;
    sources = sourcesIn { inherit folder; inherit (result) places; copies = "${run}/copies"; };
  };
in
if result ? error then lib.fail result.error
else foldl' (value: warning: trace "rayflake: warning: ${warning}" value) project result.warnings
