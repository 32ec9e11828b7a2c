"""Building and pushing the image that a submitted job names."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from rayflake.cli.submit_command import SCRIPTS
from rayflake.cli.submit_request import Request
from rayflake.image.build import Build, Image, building
from rayflake.image.reuse import Reuse
from rayflake.image.trust import signer_for, sources_for
from rayflake.registry.copy import layout_digest, push_image
from rayflake.submit.console import say
from rayflake.submit.parcels import Cutter
from rayflake.submit.uv_lines import check_uv_lines
from rayflake_core.errors import UserError

_Result = TypeVar("_Result")


def _check_script(request: Request, holds: Callable[[str], bool]) -> None:
    script, volumes = request.script, request.choices.get("volume", ())
    if not request.starts_in_the_code:
        return
    if script and not holds(script) and not any(f"/workspace/{script}".startswith(f"{each.path}/") for each in volumes):
        raise UserError(
            f"the command runs {script}, which the image doesn't hold. See that {request.project.folder} has that "
            "file, and that `rayflake plan` doesn't leave it out."
        )


class JobsImage:
    def __init__(self, request: Request, build: Build, reuse: Reuse) -> None:
        self._request, self._build, self._reuse = request, build, reuse

    def deliver(self, use: Callable[[Image], _Result]) -> _Result:
        def use_if_it_can_run(image: Image) -> _Result:
            if self._build.ray_note:
                raise UserError(self._build.ray_note)
            files = self._build.files.code.files
            _check_script(self._request, lambda name: name in files or Cutter(image).has_in_workspace(name))
            return use(image)

        return self._build.deliver(use_if_it_can_run, whole=False)

    def reference_of(self, image: Image) -> str:
        repository = self._request.repository
        return f"{repository.name if repository else image.name}@{layout_digest(image.oci)}"

    def push(self, image: Image) -> None:
        """Under a tag of its own: a registry may delete an image that has none, and the project's stays as it is."""
        if repository := self._request.repository:
            tagged = repository.or_tag(f"submit-{layout_digest(image.oci).partition(':')[2][:12]}")
            pushed = push_image(image.oci, tagged, self._reuse.repository(repository), image.base.origins)
            self._build.record_push(str(pushed))
            self._reuse.publish(image.base, self._build.known, verify=False)


@contextmanager
def image_for(request: Request, kind: str) -> Iterator[JobsImage]:
    """It stops, before anything is built, at what would fail on the cluster."""
    destinations = [request.repository] if request.repository else []
    signer = signer_for(destinations, request.layers.signing_key)
    reuse = Reuse(
        destinations, sources_for(destinations, request.layers.reuse, request.layers.reuse_keys, signer), signer
    )
    with building(request.project, kind, reuse) as build:
        if build.outline.note:
            raise UserError(build.outline.note)
        file = request.project.file
        made_by_build = build.outline.runs_a_backend or request.project.settings.step or request.project.settings.files
        for name in (name for name in request.files_named if name not in build.files.code.files):
            problem = f"the command names {name}, which the image doesn't hold. Add it to `include` in {file}."
            # Any other may be a file that the job writes.
            if name.endswith(SCRIPTS) and not made_by_build:
                raise UserError(f"{problem} `rayflake plan` says why it is left out.")
            say(f"warning: {problem}")
        if not made_by_build:
            _check_script(request, build.files.code.files.__contains__)
        if request.starts_in_the_code:
            check_uv_lines(request.command, request.variables, request.project, build.outline, build.files.code.files)
        yield JobsImage(request, build, reuse)
