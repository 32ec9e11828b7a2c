# The Python that the planner runs on: the CLI's libraries, with none of the compilers of a whole prefix.
{ conda, condaPins, pythonEnv, stockWith }:
let
  cli = stockWith [ "main" ];
  prefix = conda.forStore "rayflake-planner-native"
    ((condaPins cli.plan.native).closureOf [ "bash" "python" "sysroot_linux-64" ]);
in
pythonEnv (cli // { inherit prefix; }) "rayflake-planner" (builtins.attrValues cli.packages) // { inherit prefix; }
