# imageConfig project kind layers inventory: a folder with the image's OCI configuration, and with the files that give its variables
# to login shells and sshd. `layers` add what their activation scripts set. No date or revision belongs here: it would
# change the digest.
{ lib, imagePart }:
project: kind: layers: inventory:
let
  inherit (project) settings;

  hasCuda = project.cudaPackages != [ ];
  inherit (project.plan.user) home ids;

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
    # For `uv run`, the image is the project's environment, and is in step with the lock already.
    UV_PROJECT_ENVIRONMENT = "/usr";
    UV_NO_SYNC = "1";
    # It outranks a .python-version. A path would also outrank the active environment, and so misdirect `uv pip`.
    UV_PYTHON = project.pythonVersion;
    # Else a driver under `uv run` uploads its folder, starts each worker through uv, and refuses a `pip` runtime_env.
    RAY_ENABLE_UV_RUN_RUNTIME_ENV = "0";
  } // lib.optionalAttrs hasCuda {
    CUDA_HOME = "/usr/local/cuda";
    NVIDIA_VISIBLE_DEVICES = "all";
    NVIDIA_DRIVER_CAPABILITIES = "compute,utility";
    # GKE mounts the driver here and doesn't run ldconfig. The image itself has no such folder.
    LD_LIBRARY_PATH = "/usr/local/nvidia/lib64";
  } // lib.optionalAttrs kind.efa {
    FI_PROVIDER = "efa";
    # A pod has no huge pages unless it asks, and with them a data loader's fork can run out.
    FI_EFA_USE_HUGE_PAGE = "0";
    # EFA's devices are named so. p6 also has InfiniBand ones, which only manage NVLink, and NCCL can hang on those.
    NCCL_IB_HCA = "rdmap";
  };

  start = {
    eks = { Entrypoint = [ ]; Cmd = [ "/bin/bash" ]; };
    ec2 = { Entrypoint = [ "/usr/bin/tini" "--" "/usr/local/bin/entrypoint" ]; Cmd = [ ]; };
  }.${kind.platform}
  # As in a Dockerfile, a new entrypoint drops the old command.
  // lib.optionalAttrs (settings.entrypoint != null) { Entrypoint = settings.entrypoint; Cmd = [ ]; }
  // lib.optionalAttrs (settings.command != null) { Cmd = settings.command; };

  config = start // {
    # Numbers, since Kubernetes cannot tell from a name that the user is not root.
    User = ids;
    WorkingDir = "/workspace";
    ExposedPorts = lib.genAttrs [ "6379/tcp" "8080/tcp" "8265/tcp" "10001/tcp" ] (_: { });
    Labels = lib.filterAttrs (_: value: value != "") {
      "org.opencontainers.image.description" = project.plan.project.description;
      "org.opencontainers.image.source" = project.plan.project.repository;
      "org.opencontainers.image.title" = project.name;
      "org.opencontainers.image.version" = project.plan.project.version;
      "rayflake.lock" = project.plan.lock;
      "rayflake.pins" = project.plan.pins;
      "rayflake.version" = (builtins.fromTOML (builtins.readFile ../../pyproject.toml)).project.version;
    } // settings.labels;
  };
in
imagePart project {
  name = "config-${kind.name}";
  module = "rayflake_builders.image.config";
  spec = {
    inherit environment layers;
    inventory = builtins.toJSON inventory;
    config = lib.plainJson config;
    usersEnvironment = lib.plainJson settings.environment;
  };
}
