"""The planner as a step of Nix, for `lib.mkImage` and `lib.mkPoetryEnv`. nix/project/planned.nix imports its result."""

import json
import os
import shutil
import sys
from pathlib import Path

import msgspec

from rayflake.model.project import load_project
from rayflake.model.reading import Table
from rayflake.plan.code.left_behind import put_together
from rayflake.plan.code.report import summary_line
from rayflake.plan.inputs import prepare_inputs
from rayflake.plan.native_libraries import missing_library_findings
from rayflake.plan.outline import outline_of
from rayflake.plan.planner import plan_as_far_as_possible
from rayflake.plan.ray_notes import note_on_ray
from rayflake.plan.recipe.image import recipes_for_nix
from rayflake_core.audit.finding import describe, is_silenced
from rayflake_core.errors import UserError


def _result(folder: Path, overrides: Table, copies: Path, *, is_image: bool) -> Table:
    # An environment has the packages alone.
    variant = overrides.pop("variant", None)
    bare = {"include": [], "workbench": False, "step": [], "cuda-compiler": False}
    project = load_project(folder, overrides if is_image else overrides | bare, variant=variant)
    planning = plan_as_far_as_possible(project, is_image=is_image)
    plan = planning.checked() if is_image else msgspec.structs.replace(planning.checked(), own=())
    inputs = prepare_inputs(project, outline_of(plan, missing_library_findings(plan), None), copies)
    inputs.copies.write(inputs.copies.places.of_image)
    if is_image:
        print(*filter(None, [summary_line(inputs.files), note_on_ray(planning)]), sep="\n", file=sys.stderr)
    warnings = [describe(each) for each in inputs.findings if not is_silenced(each, plan.settings.ignore_findings)]
    recipes = recipes_for_nix(plan) if is_image else None
    return {"plan": plan, "recipes": recipes, "places": inputs.copies.places, "warnings": warnings}


def main(request: Table, out: Path) -> None:
    out.mkdir()
    folder = put_together(Path(request["folder"]), request["repository"], request["leftBehind"])
    try:
        result = _result(folder, json.loads(request["overrides"]), out / "copies", is_image=request["isImage"])
    except UserError as error:
        # Nix raises it, and so shows it whole.
        shutil.rmtree(out / "copies", ignore_errors=True)
        result = {"error": str(error)}
    (out / "result.json").write_text(
        json.dumps(msgspec.to_builtins(result), ensure_ascii=False), errors="surrogateescape"
    )


if __name__ == "__main__":
    main(json.loads(os.environ["request"]), Path(os.environ["out"]))
