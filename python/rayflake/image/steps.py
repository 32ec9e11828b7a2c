"""Running a step as the user, in namespaces of its own. So their secrets, proxy and authorities count."""

import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

import msgspec

from rayflake.image.host_programs import is_like_the_image
from rayflake.image.local_cache import add_file, cached_file, local_cache
from rayflake.image.parts import Part
from rayflake.image.with_nix import made_elsewhere
from rayflake.model.settings import layer_of_step
from rayflake.plan.code.copies import Copies
from rayflake_builders.step.spec import Spec, StepRun
from rayflake_core.cpu import CPU
from rayflake_core.layers.step_results import sha256_of
from rayflake_make.recipe import PYTHON_ROOT
from rayflake_make.threads import in_threads

RUNNER = "rayflake_builders.step.run"


def _as_folder(part: Part, scratch: Path) -> Path:
    if part.folder:
        return part.folder
    (folder := scratch / part.name).mkdir()
    for name, content in part.files().items():
        (folder / name).write_bytes(content)
    if part.is_layer:
        (folder / "layer").symlink_to(part.blob())
    return folder


def run_step(step: StepRun, below: Sequence[Part], copies: Copies) -> Path:
    """Returns the tar of what it wrote, in the cache."""
    if step.sha256 and (result := cached_file(step.sha256)):
        return result
    if not is_like_the_image():
        raise made_elsewhere(layer_of_step(step.name), f"the step `{step.name}`", f"that takes {CPU.in_words} Linux")
    with local_cache().scratch() as scratch:
        files = copies.folder / copies.places.steps[step.name] if step.has_files else None
        layers = in_threads(lambda part: _as_folder(part, scratch), below, 4)
        spec = msgspec.json.encode(Spec(msgspec.json.encode(step).decode(), layers, files), enc_hook=str)
        print(f"Running the step `{step.name}`", file=sys.stderr)
        variables = {name: value for name, value in os.environ.items() if name not in ("specPath", "LD_PRELOAD")}
        command = [sys.executable, "-BP", "-Xutf8", str(PYTHON_ROOT / "rayflake_builders/run.py"), RUNNER]
        result = scratch / "result"
        if subprocess.run(command, input=spec, env=variables | {"out": str(result)}, cwd=scratch).returncode:
            # The runner has said why.
            raise SystemExit(1)
        return add_file(result, sha256_of(result))
