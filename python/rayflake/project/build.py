"""Building a project's image, with progress on standard error."""

import shutil
from pathlib import Path

from rayflake.project import nix
from rayflake.project.fetch import fetch_missing
from rayflake.project.plan import Plan, make_plan, state_folder
from rayflake.project.settings import Project


def _kind(image: str) -> str:
    """The flake's names, such as eks-image, work too."""
    return image.lower().removesuffix("-image")


def build_image(project: Project, image: str) -> Plan:
    plan = make_plan(project, _kind(image))
    fetch_missing(project, plan)
    nix.realise(plan.everything)
    state = state_folder(project)
    nix.keep([plan.everything], state / _kind(image))
    for fetched in state.glob("fetched-*"):
        shutil.rmtree(fetched)
    return plan


def build_sbom(project: Project, image: str) -> Path:
    """The folder with the SBOMs of an image that `build_image` has built."""
    sbom = nix.evaluate(project, _kind(image), "sbom")
    nix.realise(sbom["drvPath"])
    return Path(sbom["path"])
