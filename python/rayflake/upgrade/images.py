"""The images before and after an upgrade. Neither is recorded in the project."""

import sys
from pathlib import Path

from rayflake.image.build import building
from rayflake.model.package import by_name
from rayflake.model.plan import Plan
from rayflake.model.project import Project
from rayflake.model.reading import Table
from rayflake.plan.inventory import planned_packages
from rayflake.registry.image import Image, Layout
from rayflake.upgrade.draft import Draft
from rayflake_core.errors import UserError


def image_of(draft: Draft, kind: str, which: str) -> Image:
    print(f"Building the image of the {which} locks", file=sys.stderr)
    with building(draft.project, kind) as build:
        return Layout(f"the {which} locks", build.image().oci)


def last_build(project: Project, plan: Plan, kind: str) -> Image | None:
    """If it has the locked packages. Another rayflake may have built it, with another pip and uv of its own."""
    link = project.state / kind / "oci"
    try:
        image = Layout(f"the last build, {link}", link.resolve())
        # Only what a step installed has a path.
        built = [each for each in image.inventory["packages"] if "path" not in each]
        built += image.inventory.get("removedBySteps", [])
    except (UserError, OSError):
        return None
    unlocked = by_name(plan.tools).keys() | by_name(plan.own).keys()

    def locked(packages: list[Table]) -> set[tuple[str, str, str | None]]:
        return {
            (each["name"], each["version"], each.get("file"))
            for each in packages
            if each["type"] == "conda" or (each["type"] == "pypi" and each["name"] not in unlocked)
        }

    return image if locked(built) == locked(planned_packages(plan, kind)) else None


def old_image(project: Project, plan: Plan, kind: str, scratch: Path) -> Image:
    return last_build(project, plan, kind) or image_of(Draft(project, [], scratch), kind, "old")
