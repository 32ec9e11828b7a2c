"""What a recipe's needs stand for on this machine: the digest that each adds to the key, and its file."""

import posixpath
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec import structs

from rayflake.image.downloads import Artifact, Downloads, native_artifact, package_artifact
from rayflake.image.host_programs import host_program
from rayflake.image.state import key_of
from rayflake.image.versions import sandbox_version
from rayflake.model.package import FromFolder, by_name
from rayflake.model.plan import Build, Plan, PlannedPackage
from rayflake.plan.code.copies import Copies
from rayflake.plan.cuda_compiler import LAYER
from rayflake_core.layers.sources import sha256_in
from rayflake_make.recipe import Recipe
from rayflake_make.threads import in_threads


class Needs:
    """Of every kind but `step`."""

    def __init__(self, plan: Plan, copies: Copies, downloads: Downloads) -> None:
        self._plan, self._copies, self._downloads = plan, copies, downloads
        self._native, self._wheels = by_name(plan.native), by_name(plan.packages + plan.tools)
        self._programs: dict[str, Path] = {}

    def digest_of_copy(self, place: str) -> str:
        files = sorted(self._copies.hold().places[place.partition("/")[0]].items())
        return key_of([(name, entry.mode, sha256_in(entry.source or b"")) for name, entry in files])

    def _toolchain(self, hidden: Sequence[str], *, with_cuda: bool) -> Iterator[object]:
        """As nix/project/default.nix and nix/pkgs/cuda.nix choose them."""
        yield sandbox_version(), self._plan.target.cuda if with_cuda else None
        yield [each.sha256 for each in self._plan.native if each.layer != LAYER and each.name not in hidden]
        for package in self._plan.packages if with_cuda else ():
            yield from self._installed(package) if package.name.startswith("nvidia-") and not package.build else ()

    def _installed(self, package: PlannedPackage) -> Iterator[object]:
        yield self._plan.settings.leave_out.get(package.name), self._wheel(package)
        yield [self.digest(f"patch:{name}") for name in self._plan.settings.patches.get(package.name, ())]

    def _of_build(self, build: Build) -> str:
        tools = [each for package in build.requires for each in self._installed(package)]
        patches = [self.digest(f"patch:{name}") for name in build.patches]
        toolchain = list(self._toolchain(build.hidden, with_cuda=bool(build.cuda_architectures)))
        return key_of(structs.replace(build, requires=(), hidden=()), tools, patches, toolchain)

    def _wheel(self, package: PlannedPackage) -> str:
        if not package.build:
            return str(package.sha256)
        is_folder = isinstance(package.origin, FromFolder)
        source = self.digest_of_copy(self._copies.places.folders[str(package.path)]) if is_folder else package.sha256
        return key_of(package.name, package.version, package.subdirectory, source, self._of_build(package.build))

    def digest(self, need: str) -> str:
        kind, _, name = need.partition(":")
        match kind:
            case "pypi":
                return self._wheel(self._wheels[name])
            case "patch":
                return self.digest_of_copy(self._copies.places.patches[name])
            case "program":
                return self._native[name].version
            case "source":
                return key_of(name, list(self._toolchain((), with_cuda=True)))
        # The recipe has its hash.
        return ""

    def code_to_run(self, recipe: Recipe) -> str | None:
        """In words, what only Nix can make of a recipe's needs."""
        named = [need.partition(":")[::2] for need in recipe.needs]
        built = [name for kind, name in named if kind == "source" or (kind == "pypi" and self._wheels[name].build)]
        return f"the build of {', '.join(built)} from source" if built else None

    def _artifact(self, kind: str, name: str) -> Artifact:
        if kind != "file":
            return native_artifact(self._native[name]) if kind == "conda" else package_artifact(self._wheels[name])
        given = ((path, each) for path, downloads in self._plan.settings.files.items() for each in downloads)
        path, download = next((path, each) for path, each in given if each.sha256.lower() == name)
        file = f"the archive for {path}" if download.unpack else posixpath.basename(path)
        return {"kind": "url", "url": download.url, "file": file, "sha256": name, "setting": "files"}

    def _path(self, need: str) -> Path:
        kind, _, name = need.partition(":")
        if kind == "program":
            self._programs[name] = self._programs.get(name) or host_program(self._native[name], self._downloads)
            return self._programs[name]
        if kind == "patch":
            return self._copies.folder / self._copies.places.patches[name]
        return self._downloads.file(self._artifact(kind, name))

    def paths(self, needs: Sequence[str]) -> list[Path]:
        return [self._path(needs[0])] if len(needs) == 1 else in_threads(self._path, needs, 6)
