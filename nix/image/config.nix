# imageConfig project kind: the image's OCI configuration. No date or revision belongs here: it would change the digest.
{ lib }:
project: kind:
let
  inherit (project) settings;

  hasCuda = project.cudaPackages != [ ];
  home = if settings.user == "root" then "/root" else "/home/ray";

  # /usr/bin comes before the DLC's folders, which are links to it.
  path = [ "${home}/.local/bin" "/usr/local/sbin" "/usr/local/bin" "/usr/bin" "/usr/sbin" ]
    ++ lib.optional hasCuda "/usr/local/cuda/bin"
    ++ lib.optional hasCuda "/usr/local/nvidia/bin"
    ++ [ "/opt/venv/bin" "/opt/amazon/openmpi/bin" "/opt/amazon/efa/bin" ];

  environment = {
    PATH = builtins.concatStringsSep ":" path;
    HOME = home;
    # Python's getpass.getuser() raises without it, under an id that /etc/passwd lacks.
    USER = baseNameOf home;
    LANG = "C.UTF-8";
    PYTHONUNBUFFERED = "1";
    RAY_USAGE_STATS_ENABLED = "0";
    HF_HUB_DISABLE_TELEMETRY = "1";
    OMPI_ALLOW_RUN_AS_ROOT = "1";
    OMPI_ALLOW_RUN_AS_ROOT_CONFIRM = "1";
    RAYFLAKE_IMAGE = kind.name;
  } // lib.optionalAttrs hasCuda {
    CUDA_HOME = "/usr/local/cuda";
    NVIDIA_VISIBLE_DEVICES = "all";
    NVIDIA_DRIVER_CAPABILITIES = "compute,utility";
    # GKE mounts the driver here and doesn't run ldconfig. The image itself has no such folder.
    LD_LIBRARY_PATH = "/usr/local/nvidia/lib64";
  } // lib.optionalAttrs kind.efa {
    FI_PROVIDER = "efa";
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
