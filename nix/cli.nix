# The `rayflake` command: as a package for the host.
{ lib, stockWith, tools, writeFiles }:
let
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
  source = lib.copyEntries "rayflake-source" ../.
    [ "bootstrap" "flake.nix" "flake.lock" "poetry.lock" "rayflake.lock" "nix" "plans" "pyproject.toml" "python" "template" ];
  inherit (stockWith [ "main" ]) env;
in
{
  inherit launcher source;

  package = writeFiles "rayflake" {
    "bin/rayflake" = launcher "${env}/bin/python" "rayflake.cli" ''
      import os

      sys.path.insert(0, "${source}/python")
      os.environ["PATH"] = "${tools.skopeo}/bin:${tools.release}/bin:" + os.environ.get("PATH", "")
    '';
  };
}
