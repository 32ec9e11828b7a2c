# fetch { kind, file, sha256, ... } downloads one artifact. python/rayflake_builders/fetch/download.py has the kinds.
# With `narHash` for `sha256`, the artifact is a folder. `rayflake fetch` reads the spec from the derivation.
{ lib, runPython }:
artifact: runPython {
  name = lib.storeName artifact.file;
  module = "rayflake_builders.fetch.download";
  spec = artifact;
  outputHash = artifact.narHash or artifact.sha256;
  outputHashAlgo = "sha256";
  outputHashMode = if artifact ? narHash then "recursive" else "flat";
  preferLocalBuild = true;
  impureEnvVars = [
    "http_proxy" "https_proxy" "no_proxy" "HTTP_PROXY" "HTTPS_PROXY" "NO_PROXY"
    "PIP_INDEX_URL" "PIP_EXTRA_INDEX_URL" "PIP_DEFAULT_TIMEOUT" "CONDA_CHANNEL_ALIAS"
  ];
}
