"""`rayflake plan`."""

import argparse
import json
import sys
import tempfile
from pathlib import Path

import msgspec

from rayflake.cli.arguments import add_folder, add_image
from rayflake.model.kinds import image_kind
from rayflake.model.project import Project, load_project
from rayflake.model.reading import only
from rayflake.plan.code.report import summary_line
from rayflake.plan.inputs import read_inputs, unread_findings
from rayflake.plan.inventory import planned_packages
from rayflake.plan.planner import Planning, plan_as_far_as_possible
from rayflake.plan.ray_notes import note_on_ray
from rayflake.plan.text import outline_with_notes, package_lines, summary_lines
from rayflake_core.audit.finding import describe, is_silenced
from rayflake_core.errors import UserError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_folder(parser)
    add_image(parser)
    parser.add_argument("--packages", action="store_true", help="also list every package, by layer")
    parser.add_argument("--json", action="store_true", help="print the plan as JSON")


def _show(project: Project, planning: Planning, kind: str, *, with_packages: bool) -> int:
    """What stops a build comes first, then what will not work in the image, and then what it holds."""
    errors, findings, code = list(planning.problems or planning.unlocked_steps), unread_findings(project), None
    if not errors:
        try:
            with tempfile.TemporaryDirectory() as scratch:
                inputs = read_inputs(project, outline_with_notes(planning), Path(scratch, "copies"))
            findings, code = inputs.findings, summary_line(inputs.files)
        except UserError as error:
            errors.append(str(error))
    shown = [each for each in findings if not is_silenced(each, project.settings.ignore_findings)]
    errors += [describe(each) for each in shown if each.fatal]
    for problem in errors:
        print(f"rayflake: {problem}", file=sys.stderr)
    warnings = [note_on_ray(planning), *(f"warning: {describe(each)}" for each in shown if not each.fatal)]
    # Until the project is locked, nothing says whether it has the CUDA that an EFA image needs.
    kind = kind.partition("-")[0] if planning.lock.stale else kind
    # Also unasked for, since it refuses a kind that the project cannot have.
    packages = list(package_lines(planning.plan, kind))
    print(*filter(None, [*warnings, *summary_lines(planning, kind), code, *packages * with_packages]), sep="\n")
    return int(bool(errors))


def run(args: argparse.Namespace) -> int:
    kind, project = image_kind(args.image), load_project(args.folder, variant=args.variant)
    planning = plan_as_far_as_possible(project)
    if not args.json:
        return _show(project, planning, kind, with_packages=args.packages)
    # A program would take a part of a plan for the whole.
    plan = planning.checked()
    steps = [{"name": step.name, "layer": step.layer, "network": step.network} for step in plan.steps]
    report = {"version": 1, "image": kind, "lock": plan.lock, "pins": plan.pins, "target": plan.target}
    packages = [only(each, "type", "name", "version", "file", "layer") for each in planned_packages(plan, kind)]
    print(json.dumps(msgspec.to_builtins(report | {"packages": packages, "steps": steps}), indent=2))
    if note := note_on_ray(planning):
        print(note, file=sys.stderr)
    return 0
