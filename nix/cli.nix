# The `rayflake` command: as a package for the host.
{ lib, selectFiles, stockWith, tools, writeFiles }:
let
  copyOf = name: root: include: lib.copyFiles name root (selectFiles { inherit root include; exclude = [ ]; });

  launcher = python: module: setUp: {
    mode = "755";
    text = ''
      #!${python}
      import sys
      ${setUp}
      from ${module} import main

      sys.exit(main())
    '';
  };

  # The same files that the wheel carries.
  flake = copyOf "rayflake-source" ../. [ "bootstrap" "flake.nix" "*.lock" "nix" "pyproject.toml" "python" "template" ];
  inherit (stockWith [ "main" ]) env;
in
{
  inherit launcher;

  package = writeFiles "rayflake" {
    "bin/rayflake" = launcher "${env}/bin/python" "rayflake.cli" ''
      import os

      sys.path.insert(0, "${flake}/python")
      os.environ["PATH"] = "${tools.skopeo}/bin:${tools.release}/bin:" + os.environ.get("PATH", "")
    '';
  };
}
