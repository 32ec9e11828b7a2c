"""Usage: downloads.py PROJECT, with the CLI's Python. Prints the path of each file that a build downloads, by name."""

import json
import sys
from pathlib import Path

from rayflake.image import nix
from rayflake.image.build import building
from rayflake.image.downloads import native_artifact, package_artifact
from rayflake.image.fetch import _downloads_among
from rayflake.model.project import load_project
from rayflake.plan.recipe.image import recipe_for_nix

with building(load_project(Path(sys.argv[1])), "eks") as build:
    making, plan = build._making(), build._plan
    artifacts = [*map(native_artifact, plan.native), *map(package_artifact, plan.packages + plan.tools)]
    if wanted := [recipe_for_nix(each) for each in making.recipes.layers if making.needs.code_to_run(each)]:
        assert nix.bootstrap()
        layers = [each["drvPath"] for each in making.nix._evaluate("layers", wanted=wanted)]
        artifacts += _downloads_among([path for path in nix.inputs_of(layers) if path.endswith(".drv")])
    print(
        json.dumps(
            {each["file"]: str(file) for each, file in zip(artifacts, making.downloads.files(artifacts), strict=True)}
        )
    )
