# `nix develop` and `nix develop .#tools`.
{ cli, stock, stockWith, targets, tools, writeFiles }:
let
  shell = name: groups:
    let inherit (stockWith groups) env; in
    derivation {
      inherit name;
      inherit (targets) system;
      # `nix develop` needs a builder named bash, and `outputs`.
      builder = "${stock.prefix}/bin/bash";
      outputs = [ "out" ];
      args = [ "-c" ": >$out" ];
      toolPath = "${env}/bin:${stock.prefix}/bin:${tools.linters}/bin:${tools.go}/bin:${tools.skopeo}/bin";
      # A program, because `nix develop --command` and sh scripts can't call a bash function.
      checkoutCli = writeFiles "checkout-cli" { "bin/rayflake" = cli.launcher "${env}/bin/python" "rayflake.cli" ""; };
      shellHook = builtins.readFile ./shell-hook.sh;
    } // { inherit env; };
in
{
  default = shell "rayflake-dev" [ "main" "test" "dev" "image" ];
  tools = shell "rayflake-tools" [ "main" "test" "dev" ];
}
