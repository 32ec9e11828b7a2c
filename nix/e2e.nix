# `nix run .#e2e`: pytest on the host, with the pinned tools ahead of the host's own programs.
{ shells, stock, tools, writeFiles }:
source: writeFiles "e2e" {
  "bin/e2e" = {
    mode = "755";
    text = ''
      #!${stock.prefix}/bin/bash
      export PATH=${shells.tools.env}/bin:${tools.cluster}/bin:${tools.release}/bin:${tools.go}/bin:$PATH
      export PATH=${writeFiles "skopeo" { "bin/skopeo".link = "${tools.skopeo}/bin/skopeo"; }}/bin:$PATH
      export PYTHONPATH=${source}/python PYTHONDONTWRITEBYTECODE=1
      cd ${source} || exit
      exec pytest -p no:cacheprovider -o testpaths=tests/e2e --durations=15 "$@"
    '';
  };
}
