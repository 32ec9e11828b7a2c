"""Building a project's image, with progress on standard error.

The base follows from the plan, and the code goes on top. Planning and making are slow even to load, so each is
imported only when neither the last build nor a registry makes it needless.
"""

import errno
import json
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from msgspec import to_builtins

from rayflake.deploy.last_push import pushed_digests, record_push
from rayflake.image import assembly, cache_format, layouts
from rayflake.image.backend_results import BACKEND, BackendResults, Result
from rayflake.image.held_folders import scratch_folder
from rayflake.image.local_cache import bound_in_bytes, local_cache
from rayflake.image.parts import Base, part_in
from rayflake.image.recognition import Known, Recognition
from rayflake.image.reuse import Reuse
from rayflake.image.stamps import NO_STAMPS, Stamps
from rayflake.image.state import key_of, recall, remember
from rayflake.image.versions import own_version
from rayflake.model.kinds import image_kind
from rayflake.model.plan import Plan
from rayflake.model.project import Project, check_pyproject, state_folder
from rayflake.model.reading import digest_of
from rayflake.plan.code.report import summary_line
from rayflake.plan.inputs import prepare_inputs
from rayflake.plan.outline import Outline
from rayflake.registry.faults import LostBlobs
from rayflake.registry.reference import valid_name
from rayflake_core.audit.finding import Finding, describe, is_silenced, stop_for
from rayflake_core.audit.ray_needs import NO_RAY, RAY_JOBS
from rayflake_core.errors import UserError
from rayflake_core.layers.sources import sha256_in
from rayflake_core.layers.tar import Entry

if TYPE_CHECKING:
    from rayflake.image.making import Making
    from rayflake.image.one_file.runtimes import Kind

_Result = TypeVar("_Result")


@dataclass(frozen=True)
class Image:
    name: str
    tag: str
    # It lasts as long as this process. Unless it was asked for whole, it lacks the blobs of reused layers.
    oci: Path
    base: Base
    # Those that are not silenced.
    findings: list[Finding]
    scratch: Path

    def sboms(self) -> Path:
        """A folder with both, which lasts as long as the build."""
        folder = Path(tempfile.mkdtemp(dir=self.scratch), "sbom")
        assembly.write_sboms(self.base, folder)
        return folder


class Build:
    """One build of one image."""

    def __init__(self, project: Project, image: str, scratch: Path, reuse: Reuse | None) -> None:
        self._project, self._kind, self._scratch, self._reuse = project, image_kind(image), scratch, reuse
        self._plan: Plan | None = None
        self._maker: Making | None = None
        self._results: Sequence[Result] = ()
        self._recognition = Recognition(project)
        self.known: Known | None = self._recognition.in_project() or (
            reuse.outline(self._recognition) if reuse else None
        )
        self._copy_files(self.known.outline if self.known else self._make_plan())

    def _make_plan(self) -> Outline:
        check_pyproject(self._project.folder, self._project.pyproject)
        from rayflake.plan.planner import plan_as_far_as_possible
        from rayflake.plan.text import outline_with_notes

        planning = plan_as_far_as_possible(self._project)
        self._plan, outline = planning.checked(), outline_with_notes(planning)
        self.known = self._recognition.record(planning, outline)
        return outline

    def _copy_files(self, outline: Outline) -> None:
        self.outline = outline
        # Why the image can take no job: the lock's reason, and once it is built the audit's.
        self.ray_note = outline.note
        self._inputs = prepare_inputs(self._project, outline, self._new_folder() / "copies")
        self.files = self._inputs.files
        settings, files = self._project.settings, self._inputs.copies.base_digest
        # A step's runner looks for secrets itself. All other findings are judged at each build.
        ignored = settings.ignore_findings if settings.step else ()
        self.base_key = key_of(own_version(), "base", self._kind, outline.digest, files, ignored)

    @property
    def made_from(self) -> str:
        """The digest of all that the project gives to the image, whichever kind that is."""
        return digest_of([self.outline.digest, to_builtins(self.outline.own), self._inputs.copies.code_digest])

    def record_push(self, reference: str) -> None:
        record_push(
            self._project,
            self._kind,
            reference,
            workbench=self._project.settings.workbench,
            made_from=self.made_from,
            has_ray="ray" in self.outline.package_names or self.ray_note not in (self.outline.note, NO_RAY),
            ray_note=self.ray_note,
        )

    def _new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self._scratch))

    def _making(self) -> "Making":
        from rayflake.image.making import Making

        if self._plan is None and (outline := self._make_plan()) != self.outline:
            self._copy_files(outline)
        assert self._plan
        # Making takes long, and the user may go on editing.
        self._inputs.copies.hold()
        self._maker = self._maker or Making(self._project, self._kind, self._plan, self._inputs.copies, self._scratch)
        return self._maker

    def own_source_digests(self, names: Sequence[str]) -> dict[str, str]:
        """Of those among the files that a backend gets, as they were copied."""
        files = self._inputs.copies.own_source
        return {
            name: sha256_in(source) for name in names if name in files and (source := files[name].source) is not None
        }

    def _recorded_base(self) -> Base | None:
        if not (record := recall(self._project.state / self._kind / layouts.BASE_RECORD, self.base_key)):
            return None
        folders = list(filter(None, map(local_cache().get, record["items"])))
        if len(folders) < len(record["items"]):
            return None
        # The project may have been moved or copied.
        local_cache().keep_for(self._project.state / self._kind / layouts.BASE_RECORD)
        return Base(self.base_key, [part_in(each, *each.parent.name.split(".")) for each in folders])

    def _registrys_base(self, *, whole: bool) -> Base | None:
        # The cache may have layers that would otherwise be downloaded.
        if self._reuse is None or (whole and local_cache().names("layer-")):
            return None
        if base := self._reuse.base(self.base_key):
            print("A registry has every layer below the code.", file=sys.stderr)
        return base

    def _new_base(self) -> Base:
        """One that a registry has had a say in is recorded with no key: the next build may not trust that registry."""
        parts = self._making().parts(self._reuse)
        items = [part.folder.parent.name for part in parts if part.folder]
        is_own = items == [f"{part.name}.{part.key}" for part in parts]
        record = state_folder(self._project, self._kind) / layouts.BASE_RECORD
        remember(record, {"key": self.base_key if is_own else "", "items": items})
        local_cache().keep_for(record)
        return Base(self.base_key, parts)

    def backend_results(self, *, to_mount: bool = False) -> dict[str, Result]:
        """By the package's name. A backend runs only if something that it read has changed."""
        if not self.outline.runs_a_backend:
            return {}
        outline = self.outline
        results = BackendResults(self._project, outline, self._inputs.copies, self._reuse)

        def run(name: str, version: str | None) -> Path:
            result = self._making().nix.install_editable(name, version)
            if self._plan and self._plan.needs:
                versions = {each.name: each.version for each in self._plan.packages}
                self._plan.needs.check_editable(name, result, versions | {own.name: own.version for own in outline.own})
            return result

        built = (own for own in outline.own if own.name in outline.backends)
        found = {own.name: results.of(own, run, to_mount=to_mount) for own in built}
        # Nix needs a plan, which may have shown that the outline was out of date.
        return found if self.outline is outline else self.backend_results(to_mount=to_mount)

    def code_entries(self, built: Mapping[str, Result]) -> dict[str, Entry]:
        return assembly.entries_of_code(self.outline, self._inputs.copies, built, self._project)

    def _assemble(self, base: Base, built: Mapping[str, Result], tag: str, stamps: Stamps) -> Path:
        """Returns the folder with the layout and the findings of the code's audit."""
        project, copies = self._project, self._inputs.copies
        adds_more = any(each.needs_audit for each in built.values())
        to_audit = adds_more or copies.places.has_libraries or base.has_any_in_workspace(copies.code)

        def write(folder: Path) -> None:
            code = assembly.write_code(self.code_entries(built), project, self._new_folder(), to_audit=to_audit)
            found = assembly.audit_code(base, code) if code and to_audit else []
            remember(folder / "findings.json", list(map(asdict, found)))
            assembly.write_layout(folder / "oci", base, code, tag, stamps, lazy=project.settings.lazy)

        own = [to_builtins(self.outline.own), [each.digest for each in built.values()]]
        parts = [(part.folder, part.key, part.blobs) for part in base.parts]
        key = key_of(base.key, parts, [base.parts[-1].records["config.json"]], copies.code_digest, own, tag, stamps)
        return layouts.image_folder(state_folder(project, self._kind), key, write)

    def _judge(self, base: Base, folder: Path) -> list[Finding]:
        audited = base.with_record("findings.json").document("findings.json")
        audited += json.loads((folder / "findings.json").read_bytes())
        findings = [Finding(**each) for each in audited] + self._inputs.findings
        remember(state_folder(self._project, self._kind) / "findings.json", list(map(asdict, findings)))
        shown = [finding for finding in findings if not is_silenced(finding, self._project.settings.ignore_findings)]
        if self.outline.note:
            shown = [finding for finding in shown if finding.id != RAY_JOBS]
        else:
            self.ray_note = next((finding.message for finding in shown if finding.id == RAY_JOBS), None)
        stop_for(shown)
        for finding in shown:
            print(f"warning: {describe(finding)}", file=sys.stderr)
        return shown

    def _image(self, stamps: Stamps, *, whole: bool) -> Image:
        built = self.backend_results()
        self._results = list(built.values())
        finished = self._recorded_base() or self._registrys_base(whole=whole)
        base = finished or self._new_base()
        settings = self._project.settings
        name, tag = settings.name or valid_name(self._project.description.name), settings.tag_for(self._kind)
        folder = self._assemble(base, built, tag, stamps)
        findings, oci = self._judge(base, folder), folder / "oci"
        if whole:
            assembly.fetch_lacking(oci, base)
        layouts.set_last(state_folder(self._project, self._kind), None if assembly.lacking_in(oci, base) else oci)
        return Image(name, tag, oci, base, findings, self._scratch)

    def deliver(self, use: Callable[[Image], _Result], *, whole: bool, stamps: Stamps = NO_STAMPS) -> _Result:
        """Has `use` take the image. What a registry turns out to have lost is built, and `use` is called again."""
        print(*filter(None, [summary_line(self.files), self.outline.note]), sep="\n", file=sys.stderr)
        for repository in self._reuse.destinations if self._reuse else ():
            repository.earlier = pushed_digests(self._project).get(repository.name)
        while True:
            try:
                return use(self._image(stamps, whole=whole))
            except LostBlobs as lost:
                if not (self._reuse and self._reuse.do_without(lost.digests)):
                    raise
                print(f"warning: {lost}\nWhat it held is built instead.", file=sys.stderr)

    def image(self) -> Image:
        return self.deliver(lambda image: image, whole=True)

    def check_steps(self) -> None:
        if any(not step.network for step in self._project.settings.step):
            self._making().run_steps_twice()

    def publish(self, image: Image, *, verify: bool = False) -> None:
        """Leaves in the destinations what lets the next build reuse the image's layers."""
        if self._reuse and self._reuse.destinations:
            results = {each.key: cache_format.pack_entry(each.key, BACKEND, each.files()) for each in self._results}
            self._reuse.publish(image.base, self.known, results, verify=verify)

    def skopeo(self) -> Path:
        from rayflake.image.downloads import Downloads
        from rayflake.image.host_programs import skopeo

        return skopeo(Downloads(self._project, self.outline.lock))

    def write_as_file(self, image: Image, file: Path, kind: "Kind") -> None:
        from rayflake.image.downloads import Downloads
        from rayflake.image.host_programs import sqfstar
        from rayflake.image.one_file.writing import write_layout_as_file

        write_layout_as_file(image.oci, file, kind, sqfstar(Downloads(self._project, self.outline.lock)))

    def fetch(self) -> bool:
        """Returns whether the Nix store has the downloads too."""
        return self._making().fetch(runs_a_backend=self.outline.runs_a_backend)


@contextmanager
def building(project: Project, image: str, reuse: Reuse | None = None) -> Iterator[Build]:
    with scratch_folder() as scratch:
        bound_in_bytes()
        try:
            yield Build(project, image, scratch, reuse)
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT):
                raise
            raise UserError(
                f"the disk is full. Free space in {local_cache().folder}, {scratch.parent} and {project.folder} "
                "(`rayflake clean` may help), then run the same command again."
            ) from None
        finally:
            if local_cache().has_grown:
                local_cache().trim()
