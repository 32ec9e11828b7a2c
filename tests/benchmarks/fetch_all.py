"""Usage: fetch_all.py PROJECT, with the CLI's Python. Puts every download in the store, and prints their paths.

`rayflake fetch` leaves out what a finished layer was made of.
"""

import sys
from pathlib import Path

from rayflake.image import nix
from rayflake.image.build import building
from rayflake.image.fetch import fetch_missing
from rayflake.model.project import load_project

with building(project := load_project(Path(sys.argv[1])), "eks") as build:
    build.fetch()
    image = build._with_nix()._evaluate("oci")["drvPath"]
    derivations = [path for path in nix.inputs_of([image]) if path.endswith(".drv")]
    downloads = [path for path in derivations if '"outputHash"' in Path(path).read_text()]
    fetch_missing(project, build.outline.lock, nix.unbuilt(downloads))
    print(*(variables["out"] for variables in nix.variables_of(downloads)), sep="\n")
