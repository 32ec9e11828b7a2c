# stepLayers project environment below: for each step its `layer`, the tar that its `first` run gives, and that of a
# run `again`. Each runs on the layers `below` and on those of the steps before it.
{ lib, buildLayer, runPython, tools }:
project: environment: below:
with builtins;
let
  run = step: layers: attempt: runPython ({
    name = "${step.layer}.tar";
    module = "rayflake_builders.step.run";
    spec = {
      inherit (step) name run network secrets;
      inherit (project.plan.user) ids;
      inherit attempt environment layers;
      files = if step.files == [ ] then null else project.sources.ofStep step.name;
      locked = lib.plainJson step.locked;
      # No other finding's name makes a step run again.
      ignored = filter (lib.matches "token:[/*].*") project.settings.ignore-findings;
      libraries = [ tools.kingfisher ];
      libstdcxx = "${tools.libstdcxx}/lib/libstdc++.so.6";
    };
  } // lib.optionalAttrs step.network {
    # python/rayflake/image/network_steps.py knows it by this name. Only `rayflake lock` runs one that has no hash yet.
    name = "network-step.tar";
    outputHash = if step.locked == null then hashString "sha256" step.name else step.locked.sha256;
    outputHashAlgo = "sha256";
    outputHashMode = "flat";
    preferLocalBuild = true;
    impureEnvVars = step.secrets ++ [
      "http_proxy" "https_proxy" "no_proxy" "HTTP_PROXY" "HTTPS_PROXY" "NO_PROXY" "PIP_INDEX_URL" "PIP_EXTRA_INDEX_URL"
      "HF_ENDPOINT" "HF_HUB_DISABLE_XET" "HF_HUB_DOWNLOAD_TIMEOUT" "HF_HUB_ETAG_TIMEOUT"
    ];
  });

  next = earlier: step:
    let layers = below ++ map (each: each.layer) earlier; in
    earlier ++ [ rec {
      first = run step layers 1;
      again = run step layers 2;
      layer = buildLayer project step.layer { step = { inherit (step) name; result = first; }; };
    } ];
in
foldl' next [ ] project.plan.steps
