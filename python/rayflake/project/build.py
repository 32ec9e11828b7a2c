"""Building a project's image, with progress on standard error."""

import json
import shutil
from dataclasses import dataclass
from pathlib import Path

from rayflake.project import nix
from rayflake.project.base import fingerprint_of, read_base
from rayflake.project.fetch import fetch_missing
from rayflake.project.plan import STATE_FOLDER, check_code, make_plan, state_folder
from rayflake.project.settings import Project


@dataclass(frozen=True)
class Image:
    name: str
    oci: Path
    skopeo: Path


def _kind(image: str) -> str:
    """The flake's names, such as eks-image, work too."""
    return image.lower().removesuffix("-image")


def build_image(project: Project, image: str) -> Image:
    kind = _kind(image)
    code = check_code(project)
    links = project.folder / STATE_FOLDER / kind
    fingerprint = fingerprint_of(project)
    if read_base(links / "base").get("fingerprint") == fingerprint:
        # Kept again, since a project that was moved or copied has links that Nix doesn't know.
        everything = str((links / "base").resolve())
    else:
        plan = make_plan(project, kind, code, fingerprint)
        fetch_missing(project, plan)
        nix.realise(plan.everything)
        everything = plan.everything
    nix.keep([everything], state_folder(project) / kind / "base")
    for fetched in links.parent.glob("fetched-*"):
        shutil.rmtree(fetched)

    base = read_base(links / "base")
    oci = nix.evaluate(project, kind, "oci", baseJson=json.dumps(base["base"]))
    nix.realise(oci)
    nix.keep([oci], links / "oci")
    return Image(base["imageName"], (links / "oci").resolve(), Path(base["skopeo"], "bin/skopeo"))


def build_sbom(project: Project, image: str) -> Path:
    """The folder with the SBOMs of an image that `build_image` has built."""
    sbom = nix.evaluate(project, _kind(image), "sbom")
    nix.realise(sbom["drvPath"])
    return Path(sbom["path"])
