# rustFor project rust: the `toolchain` and the downloaded `crates` for a build's `rust` in the plan.
{ lib, runPython, tools, withArchives }:
project: rust:
let
  toolchain = runPython {
    name = "rust";
    module = "rayflake_builders.conda.rust";
    spec = { inherit (project) prefix; inherit (tools) patchelf; packages = builtins.attrValues (withArchives rust.toolchain); };
  };

  # `rayflake fetch` reads the spec, as that of any download.
  download = crate: let file = "${crate.name}-${crate.version}.crate"; in runPython {
    name = lib.storeName file;
    module = "rayflake_builders.fetch.crate";
    spec = crate // { inherit file toolchain; kind = "crate"; };
    outputHash = crate.sha256;
    outputHashAlgo = "sha256";
    outputHashMode = "flat";
    preferLocalBuild = true;
    impureEnvVars = [ "http_proxy" "https_proxy" "no_proxy" "HTTP_PROXY" "HTTPS_PROXY" "NO_PROXY" ];
  };
in
{
  inherit toolchain;
  crates = map (crate: crate // { file = download crate; }) rust.crates;
}
