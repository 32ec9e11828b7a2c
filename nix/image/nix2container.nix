# nix2container's Go half, with our small command beside it.
{ lib, fetch, runPython, tools }:
let
  module = lib.copyFiles "nix2container-module" ../../go [ "go.mod" "go.sum" "main.go" ];

  vendor = fetch {
    kind = "go";
    # A new go.sum gives a new name, so that a stale narHash cannot go unnoticed.
    file = "nix2container-vendor-${builtins.substring 0 12 (builtins.hashFile "sha256" ../../go/go.sum)}";
    narHash = "1g5cgsy8r851xzgra0n85xqqf1dfjk7dvccw50ihck8fhibwfrka";
    inherit module;
    tool = tools.go;
  };
in
runPython {
  name = "nix2container";
  module = "rayflake_build.go_build";
  spec = { inherit module vendor; inherit (tools) go; packages = [ "." "github.com/nlewo/nix2container" ]; };
} // { inherit vendor; }
