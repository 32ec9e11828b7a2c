# imageConfig project kind: the image's OCI configuration. No date or revision belongs here: it would change the digest.
{ lib }:
project: kind:
let
  inherit (project) settings;

  environment = {
    PATH = builtins.concatStringsSep ":" [
      "/home/ray/.local/bin" "/usr/local/bin" "/usr/bin" "/usr/sbin" "/usr/local/cuda/bin" "/opt/venv/bin"
    ];
    HOME = if settings.user == "root" then "/root" else "/home/ray";
    LANG = "C.UTF-8";
    PYTHONUNBUFFERED = "1";
    RAY_USAGE_STATS_ENABLED = "0";
    RAYFLAKE_IMAGE = kind.name;
  } // lib.optionalAttrs (project.cudaPackages != [ ]) {
    CUDA_HOME = "/usr/local/cuda";
    NVIDIA_VISIBLE_DEVICES = "all";
    NVIDIA_DRIVER_CAPABILITIES = "compute,utility";
  };
in
{
  # Numbers, since Kubernetes cannot tell from a name that the user is not root.
  User = { ray = "1000:100"; root = "0:0"; }.${settings.user} or settings.user;
  WorkingDir = "/workspace";
  Env = lib.mapAttrsToList (name: value: "${name}=${value}") (environment // settings.environment);
  ExposedPorts = lib.genAttrs [ "6379/tcp" "8080/tcp" "8265/tcp" "10001/tcp" ] (_: { });
  Labels = lib.filterAttrs (_: value: value != "") {
    "org.opencontainers.image.description" = project.description;
    "org.opencontainers.image.source" = project.repository;
    "org.opencontainers.image.title" = project.name;
    "org.opencontainers.image.version" = project.version;
  } // settings.labels;
} // {
  eks.Cmd = [ "/bin/bash" ];
  ec2.Entrypoint = [ "/usr/bin/tini" "--" "/usr/local/bin/entrypoint" ];
}.${kind.platform}
