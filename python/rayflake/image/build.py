"""Building a project's image, with progress on standard error.

It goes in two stages: the base, which follows from the plan, and then the code. An edit repeats the second alone.
"""

import errno
import hashlib
import json
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from msgspec import structs, to_builtins

from rayflake.image import nix
from rayflake.image.fetch import fetch_missing
from rayflake.image.own_version import version_from_git
from rayflake.image.reuse import Part, Reuse
from rayflake.image.state import STATE_FOLDER, own_digest, recall, remember, state_folder
from rayflake.model.plan import OwnPackage
from rayflake.model.project import Project
from rayflake.model.reading import digest_of
from rayflake.plan.code.report import summary_line
from rayflake.plan.inputs import prepare_inputs
from rayflake.plan.inventory import image_kind
from rayflake.plan.planner import plan_as_far_as_possible
from rayflake.plan.text import note_on_ray
from rayflake.registry.reference import valid_name
from rayflake_core.audit.finding import Finding, describe, is_silenced
from rayflake_core.errors import UserError

Step = dict[str, str]


@dataclass(frozen=True)
class Image:
    name: str
    tag: str
    # Where layers were left in a registry, this layout lacks their blobs, and can be copied only there.
    oci: Path
    parts: list[Part]
    # Those that are not silenced.
    findings: list[Finding]


def _with_version(project: Project, own: OwnPackage) -> OwnPackage:
    is_dynamic = own.build and not own.version
    return structs.replace(own, version_from_git=version_from_git(project.folder / own.path)) if is_dynamic else own


class Build:
    """One build of one image. Nix reads only the plan and the copies that are made here, never the project's folder."""

    def __init__(self, project: Project, image: str, scratch: Path) -> None:
        self._project, self._kind, self._scratch = project, image_kind(image), scratch
        self._planning = plan_as_far_as_possible(project)
        plan = self._planning.checked()
        self._inputs = prepare_inputs(project, plan, scratch / "copies")
        self.files, copies = self._inputs.files, self._inputs.copies
        # The folder counts: a project that was moved or copied has links that Nix doesn't know as roots.
        self.base_key = digest_of([to_builtins(plan), self._kind, copies.base_digest, own_digest(), project.folder])
        self.plan = structs.replace(plan, own=tuple(_with_version(project, own) for own in plan.own))
        self._key = digest_of([self.base_key, copies.code_digest, to_builtins(self.plan.own)])
        sources = {"folder": str(project.folder), "copies": str(scratch / "copies"), "places": copies.places}
        self._request: dict[str, Any] = to_builtins({"plan": self.plan, "image": self._kind, "sources": sources})
        self._parts: list[Part] = []
        self._skopeo: Step = {}

    @property
    def _state(self) -> Path:
        return state_folder(self._project, self._kind)

    def own_source_digests(self, names: Sequence[str]) -> dict[str, str]:
        """Of those among the files that a backend gets, as they were copied."""
        copies = {name: self._scratch / "copies" / str(self._inputs.copies.places.own_source) / name for name in names}
        return {name: hashlib.sha256(file.read_bytes()).hexdigest() for name, file in copies.items() if file.is_file()}

    def _evaluate(self, attribute: str, parts: Sequence[Part] = ()) -> Any:
        return nix.evaluate(attribute, self._request | {"finished": {part.name: part.path for part in parts}})

    def _realise(self, steps: Sequence[Step], link: Path | None = None) -> None:
        derivations = [step["drvPath"] for step in steps]
        if derivations:
            unbuilt = nix.unbuilt(derivations)
            nix.bootstrap()
            fetch_missing(self._project, self.plan.lock, unbuilt)
            nix.realise(derivations, len(unbuilt), link or self._scratch / steps[0]["name"])

    def _build_base(self, reuse: Reuse | None) -> list[str]:
        """Returns the derivations that it needed."""
        nix.bootstrap()
        base = self._evaluate("base")
        self._skopeo, steps = base["skopeo"], base["parts"]
        # A part's store path follows from all that goes into it, and is known before any of that is downloaded.
        planned = [Part(step["name"], Path(step["path"]).name.partition("-")[0], step["path"]) for step in steps]
        absent = nix.absent([part.path for part in planned])
        taken = reuse.take(planned, absent, self._scratch) if reuse and absent else []
        if taken:
            # What the store has already would be built again if it were evaluated on top of a reused part.
            steps = self._evaluate("base", taken + [part for part in planned if part.path not in absent])["parts"]
        self._realise(steps)
        built = [Part(step["name"], "", step["path"]) for step in steps]
        found = {part.name: part for part in planned + built + taken}
        self._parts = [Part(part.name, part.key, found[part.name].path, found[part.name].is_reused) for part in planned]
        return [step["drvPath"] for step in steps]

    def _keep_base(self, derivations: list[str]) -> None:
        """A base with reused parts is not recorded: the registry may lose them, and the next build may not trust it."""
        if not any(part.is_reused for part in self._parts):
            record = {"key": self.base_key, "parts": [asdict(part) for part in self._parts], "skopeo": self._skopeo}
            inputs = [*nix.inputs_of(derivations), self._skopeo["drvPath"]]
            nix.keep([nix.evaluate("keep", {"record": record, "inputs": inputs})], self._state / "base")
        for fetched in self._state.parent.glob(f"fetched-{self._kind}.*"):
            shutil.rmtree(fetched, ignore_errors=True)

    def _add_code(self) -> dict[str, Any]:
        result = self._evaluate("image", self._parts)
        is_whole = all(part.is_whole for part in self._parts)
        if not is_whole:
            (self._state / "oci").unlink(missing_ok=True)
        self._realise([result["oci"]], self._state / "oci" if is_whole else None)
        found = [each for audit in result["audits"] for each in json.loads(Path(audit, "findings.json").read_bytes())]
        return {"key": self._key, "oci": result["oci"], "findings": found}

    def _report(self, audited: list[dict[str, Any]]) -> list[Finding]:
        findings = [Finding(**each) for each in audited] + self._inputs.findings
        remember(self._state / "findings.json", [asdict(finding) for finding in findings])
        shown = [finding for finding in findings if not is_silenced(finding, self.plan.settings.ignore_findings)]
        for finding in shown:
            print(f"warning: {describe(finding)}", file=sys.stderr)
        return shown

    def image(self, reuse: Reuse | None = None) -> Image:
        print(*filter(None, [summary_line(self.files), note_on_ray(self._planning)]), sep="\n", file=sys.stderr)
        state = self._project.path(STATE_FOLDER) / self._kind
        base = recall(state / "base", self.base_key) if shutil.which("nix-instantiate") else None
        if base:
            self._parts, self._skopeo = [Part(**part) for part in base["parts"]], base["skopeo"]
            last = recall(state / "last.json", self._key)
            is_kept = last and (state / "oci").resolve() == Path(last["oci"]["path"]) and (state / "oci").exists()
            result = last if last and is_kept else self._add_code()
        else:
            derivations = self._build_base(reuse)
            result = self._add_code()
            self._keep_base([*derivations, result["oci"]["drvPath"]])
        remember(self._state / "last.json", result)
        settings = self.plan.settings
        name, tag = settings.name or valid_name(self.plan.project.name), settings.tag or self._kind
        return Image(name, tag, Path(result["oci"]["path"]), self._parts, self._report(result["findings"]))

    def skopeo(self) -> Path:
        """After `image`."""
        link = self._state / "skopeo"
        if not (link.exists() and link.resolve() == Path(self._skopeo["path"])):
            self._realise([self._skopeo], link)
        return Path(self._skopeo["path"], "bin/skopeo")

    def sbom(self) -> Path:
        """The folder with the SBOMs. After `image`."""
        step = self._evaluate("sbom", self._parts)
        self._realise([step], self._state / "sbom")
        return Path(step["path"])

    def fetch(self) -> None:
        nix.bootstrap()
        base = self._evaluate("base")
        derivations = [step["drvPath"] for step in (self._evaluate("image")["oci"], base["skopeo"])]
        if added := fetch_missing(self._project, self.plan.lock, nix.unbuilt(derivations)):
            folder = tempfile.mkdtemp(prefix=f"fetched-{self._kind}.", dir=self._state.parent)
            nix.keep(added, Path(folder, "file"))


@contextmanager
def building(project: Project, image: str) -> Iterator[Build]:
    with tempfile.TemporaryDirectory(prefix="rayflake-") as scratch:
        try:
            yield Build(project, image, Path(scratch))
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT):
                raise
            raise UserError(
                f"the disk is full. Free space in {Path(scratch).parent} and in {project.folder} "
                "(`nix-collect-garbage` may help), then run the same command again."
            ) from None
