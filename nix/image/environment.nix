# imageEnvironment project kind activating: what the image's variables are settled from. The `activating` layers add
# what their packages' scripts set.
{ lib }:
project: kind: activating:
let
  hasCuda = project.cudaPackages != [ ];
  inherit (project.plan.user) home;

  # /usr/bin comes before what a mounted home may hold, and before the DLC's folders, which are links to it.
  path = [ "/usr/local/sbin" "/usr/local/bin" "/usr/bin" "${home}/.local/bin" "/usr/sbin" ]
    ++ lib.optional hasCuda "/usr/local/cuda/bin"
    ++ lib.optional hasCuda "/usr/local/nvidia/bin"
    ++ [ "/opt/venv/bin" "/opt/amazon/openmpi/bin" "/opt/amazon/efa/bin" ];

  stock = {
    PATH = builtins.concatStringsSep ":" path;
    HOME = home;
    # Python's getpass.getuser() raises without it, under an id that /etc/passwd lacks.
    USER = baseNameOf home;
    LANG = "C.UTF-8";
    PYTHONUNBUFFERED = "1";
    RAY_USAGE_STATS_ENABLED = "0";
    HF_HUB_DISABLE_TELEMETRY = "1";
    # The collectives that each rank remembers, for `rayflake doctor --hang`. Older releases of torch keep none.
    TORCH_FR_BUFFER_SIZE = "2000";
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
  } // lib.optionalAttrs (hasCuda && builtins.any (package: package.name == "cuda-driver-dev_linux-64") project.plan.native) {
    # For -lcuda, on a node with the driver or without. The loader never looks here.
    LIBRARY_PATH = "/usr/local/cuda/lib64/stubs";
  } // lib.optionalAttrs kind.efa {
    FI_PROVIDER = "efa";
    # A pod has no huge pages unless it asks, and with them a data loader's fork can run out.
    FI_EFA_USE_HUGE_PAGE = "0";
    # EFA's devices are named so. p6 also has InfiniBand ones, which only manage NVLink, and NCCL can hang on those.
    NCCL_IB_HCA = "rdmap";
  };
in
{ inherit stock activating; users = lib.plainJson project.settings.environment; }
