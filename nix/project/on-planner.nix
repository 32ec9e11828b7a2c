# onPlanner "rayflake.plan.for_nix" { name, ... }: a derivation that runs a module of the CLI. It gets the rest as variables.
{ cli, planner, targets }:
module: arguments: derivation (arguments // {
  inherit (targets) system;
  builder = "${planner}/bin/python";
  args = [ "-Xutf8" "-Bm" module ];
  # Nix starts it by its bare name, so Python finds its own environment here.
  PATH = "${planner}/bin:${planner.prefix}/bin";
  PYTHONPATH = "${cli.source}/python";
  preferLocalBuild = true;
})
