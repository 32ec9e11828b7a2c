"""Building and pushing the image that a job or a cluster names. No other module here knows how a build works."""

import json
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Literal, TypeVar

from rayflake.image.assembly import fetch_lacking
from rayflake.image.build import Build, Image, building
from rayflake.image.parts import Base
from rayflake.image.reuse import Reuse
from rayflake.image.trust import signer_for, sources_for
from rayflake.jobs.command.script import SCRIPTS
from rayflake.jobs.command.uv_lines import check_uv_lines
from rayflake.jobs.console import say
from rayflake.jobs.image_files import ImageFiles
from rayflake.jobs.request import Request
from rayflake.jobs.wanted_image import WantedImage
from rayflake.model.project import Project
from rayflake.registry.copy import push_image
from rayflake.registry.image import Layer, Layout
from rayflake.registry.push import contents_of
from rayflake_core.errors import UserError
from rayflake_core.layers.tar import Entry

_Result = TypeVar("_Result")


class BuiltImage(ImageFiles):
    """It answers from the build's records what would take a download of a reused layer."""

    def __init__(self, image: Image, build: Build, reuse: Reuse, wanted: WantedImage) -> None:
        super().__init__(Layout(image.name, image.oci))
        self._image, self._build, self._reuse = image, build, reuse
        self._project, self._repository = wanted.project, wanted.repository

    @property
    def reference(self) -> str:
        return f"{self._repository.name if self._repository else self._image.name}@{self.digest}"

    @property
    def size(self) -> int:
        return sum(contents_of(self._image.oci).blobs.values())

    def _fetch(self, layers: Collection[Layer]) -> None:
        names = {f"layer-{layer.name}" for layer in layers}
        if parts := [part for part in self._image.base.parts if part.name in names]:
            fetch_lacking(self._image.oci, Base("", parts))

    def contents(self) -> bytes:
        return json.dumps(self._image.base.with_record("config.json").document("makeup.json")).encode()

    @cached_property
    def workspace_below_the_code(self) -> list[str]:
        names: set[str] = set()
        for part in self._image.base.parts:
            if "workspace.json" in part.records:
                names.update(f"workspace/{name}" for name in part.document("workspace.json"))
            elif part.name == "layer-files":
                owned = (
                    each for folders in part.document("summary.json")["files"].values() for each in folders.items()
                )
                names.update(f"{folder[1:]}/{name}" for folder, files in owned for name in files)
        return sorted(name for name in names if name.startswith("workspace/"))

    @property
    def variables(self) -> dict[str, str]:
        return dict(each.split("=", 1) for each in self._source.settings["Env"])

    def base_as_one_file(self, folder: Path, kind: Literal["sif", "sqsh"], mount_points: Collection[str]) -> Path:
        """All but the code. It is written only if `folder` lacks it."""
        # Imported late: no other place has a use for them.
        from rayflake.image.downloads import Downloads
        from rayflake.image.one_file.bases import base_file

        downloads = Downloads(self._project, self._build.outline.lock)
        return base_file(self._image.base, folder, kind, downloads, dict.fromkeys(mount_points, Entry()))

    def push(self) -> None:
        """Under a tag of its own: a registry may delete an image that has none, and the project's stays as it is."""
        if repository := self._repository:
            tagged, base = repository.or_tag(f"submit-{self.digest.partition(':')[2][:12]}"), self._image.base
            pushed = push_image(self._image.oci, tagged, self._reuse.repository(repository), base.origins)
            self._build.record_push(str(pushed))
            self._build.publish(self._image)


def _check_script(request: Request, holds: Callable[[str], bool]) -> None:
    script, volumes = request.script, request.choices.get("volume", ())
    if not request.starts_in_the_code:
        return
    if script and not holds(script) and not any(f"/workspace/{script}".startswith(f"{each.path}/") for each in volumes):
        raise UserError(
            f"the command runs {script}, which the image doesn't hold. See that {request.project.folder} has that "
            "file, and that `rayflake plan` doesn't leave it out."
        )


def _check_command(request: Request, build: Build) -> None:
    project, files = request.project, build.files.code.files
    made_by_build = build.outline.runs_a_backend or project.settings.step or project.settings.files
    for name in (name for name in request.files_named if name not in files):
        problem = f"the command names {name}, which the image doesn't hold. Add it to `include` in {project.file}."
        # Any other may be a file that the job writes.
        if name.endswith(SCRIPTS) and not made_by_build:
            raise UserError(f"{problem} `rayflake plan` says why it is left out.")
        say(f"warning: {problem}")
    if not made_by_build:
        _check_script(request, files.__contains__)
    if request.starts_in_the_code:
        check_uv_lines(request.command, request.variables, project, build.outline, files)


class CheckedBuild:
    def __init__(self, wanted: WantedImage, request: Request | None, build: Build, reuse: Reuse) -> None:
        self._wanted, self._request, self._build, self._reuse = wanted, request, build, reuse

    def deliver(self, use: Callable[[BuiltImage], _Result]) -> _Result:
        def use_if_it_can_run(image: Image) -> _Result:
            if self._build.ray_note:
                raise UserError(self._build.ray_note)
            built, files = BuiltImage(image, self._build, self._reuse, self._wanted), self._build.files.code
            if self._request:
                _check_script(self._request, lambda name: name in files.files or built.has_in_workspace(name))
            return use(built)

        return self._build.deliver(use_if_it_can_run, whole=False)


@contextmanager
def image_for(wanted: WantedImage, kind: str, request: Request | None) -> Iterator[CheckedBuild]:
    """It stops, before anything is built, at what would fail on the cluster."""
    destinations, flags = [wanted.repository] if wanted.repository else [], wanted.flags
    signer = signer_for(destinations, flags.signing_key)
    reuse = Reuse(destinations, sources_for(destinations, list(flags.reuse), list(flags.reuse_keys), signer), signer)
    with building(wanted.project, kind, reuse) as build:
        if build.outline.note:
            raise UserError(build.outline.note)
        if request:
            _check_command(request, build)
        yield CheckedBuild(wanted, request, build, reuse)


def made_from(project: Project, kind: str) -> str:
    """The digest of all that the project would give to an image now."""
    with building(project, kind) as build:
        return build.made_from
