"""`rayflake plan`."""

import argparse
import json
import sys

import msgspec

from rayflake.cli.arguments import add_folder, add_image
from rayflake.model.kinds import image_kind
from rayflake.model.project import load_project
from rayflake.plan.inventory import planned_packages
from rayflake.plan.planner import plan_as_far_as_possible
from rayflake.plan.ray_notes import note_on_ray
from rayflake.plan.text import describe


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_folder(parser)
    add_image(parser)
    parser.add_argument("--json", action="store_true", help="print the plan as JSON")


def run(args: argparse.Namespace) -> int:
    kind = image_kind(args.image)
    planning = plan_as_far_as_possible(load_project(args.folder, variant=args.variant))
    if not args.json:
        # Until the project is locked, nothing says whether it has the CUDA that an EFA image needs.
        print("\n".join(describe(planning, kind.partition("-")[0] if planning.lock.stale else kind)))
        planning.checked()
        return 0
    # A program would take a part of a plan for the whole.
    plan = planning.checked()
    steps = [{"name": step.name, "layer": step.layer, "network": step.network} for step in plan.steps]
    report = {"version": 1, "image": kind, "lock": plan.lock, "pins": plan.pins, "target": plan.target}
    print(
        json.dumps(msgspec.to_builtins(report | {"packages": planned_packages(plan, kind), "steps": steps}), indent=2)
    )
    if note := note_on_ray(planning):
        print(note, file=sys.stderr)
    return 0
