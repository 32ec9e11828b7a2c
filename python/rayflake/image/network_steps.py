"""Running a step that uses the network as the user, so that their secrets, proxy and authorities count.

It is the derivation's own builder that runs, and Nix takes the result for that derivation's.
"""

import json
import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from rayflake.image import nix
from rayflake.image.held_folders import scratch_folder

# As nix/image/steps.nix names it.
RESULT = "network-step.tar"


def run_as_user(derivation: str, result: Path) -> None:
    """What it downloads for its layers must be in the store."""
    (shown,) = nix.show([derivation])
    inputs = nix.derivations_behind(derivation)
    with scratch_folder() as scratch:
        nix.realise(inputs, len(nix.unbuilt(inputs)), scratch / "inputs")
        spec = shown["env"]["spec"]
        print(f"Running the step `{json.loads(spec)['name']}`", file=sys.stderr)
        variables = {name: value for name, value in os.environ.items() if name not in ("specPath", "LD_PRELOAD")}
        command = [shown["builder"], *shown["args"]]
        if subprocess.run(command, input=spec.encode(), env=variables | {"out": str(result)}, cwd=scratch).returncode:
            # The builder has said why.
            raise SystemExit(1)


def run_missing(unbuilt: Sequence[str]) -> list[str]:
    """Those among the derivations, which come in the order of their needs. Returns their results' store paths."""
    added = []
    for derivation in (each for each in unbuilt if each.endswith(f"-{RESULT}.drv")):
        with scratch_folder() as scratch:
            run_as_user(derivation, result := scratch / RESULT)
            added.append(nix.add_fixed(result))
    return added
