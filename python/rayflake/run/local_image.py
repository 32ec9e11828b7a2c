"""The image to run. One that is loaded serves until something changes that the mounted folder cannot supply."""

import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from rayflake.image.build import Build, building
from rayflake.model.project import Project, state_folder
from rayflake.model.reading import digest_of
from rayflake.registry.copy import layout_digest
from rayflake.run.additions import Mount
from rayflake.run.engine import Engine
from rayflake.run.generated import extract_generated, generated_mounts
from rayflake.run.loaded_images import remove_superseded, repository_of
from rayflake_core.static_metadata import import_roots


@dataclass(frozen=True)
class LocalImage:
    name: str
    # What a container needs beside the project's folder.
    mounts: list[Mount]
    # By its digest, which the engine does not keep. That ends in `-dirty` where the project has been edited since.
    reference: str


def _key_of(build: Build) -> str:
    """Covers all of the image outside /workspace, and what a backend compiles."""
    code = set(build.files.code.files)
    has_src = any(name.partition("/")[0] == "src" for name in code)
    roots = [(own.pyproject, import_roots(own.name, own.path, own.pyproject, code)) for own in build.outline.own]
    built = [each.digest for each in build.backend_results(to_mount=True).values()]
    return digest_of([build.base_key, has_src, roots, built])[:16]


def local_image(project: Project, kind: str, engine: Engine, *, with_its_code: bool = False) -> LocalImage:
    """`with_its_code` asks for one whose own /workspace is as the project is now."""
    with building(project, kind) as build:
        key, repository = _key_of(build), repository_of(project.folder)
        name, extras = f"{repository}:{key}-{build.made_from[:8]}", state_folder(project, "run", engine.program) / key
        start = name if with_its_code else f"{repository}:{key}-"
        is_loaded = bool(fitting := [each for each in engine.images_in(repository) if each.startswith(start)])
        name = fitting[0] if fitting else name
        digest_file = extras / f"{name.rpartition(':')[2]}.digest"
        if not (is_loaded and extras.exists()):
            engine.check_storage()
            oci = build.image().oci
            extract_generated(oci, build, extras)
            if not is_loaded:
                digest_file.write_text(layout_digest(oci))
                print(f"Loading the image into {engine.program}", file=sys.stderr)
                engine.load(oci, name, build.skopeo)
            # Only now: the new image has taken over the layers that they share.
            remove_superseded(engine, project.folder, name)
            _remove_unused(extras.parent, {_key_in(each) for each in engine.images_in(repository)})
        is_edited = not name.endswith(build.made_from[:8])
        reference = f"{repository}@{digest_file.read_text()}{'-dirty' * is_edited}" if digest_file.exists() else name
        return LocalImage(name, generated_mounts(extras, build.outline.target.python), reference)


def _key_in(name: str) -> str:
    return name.rpartition(":")[2].partition("-")[0]


def _remove_unused(folder: Path, keys: set[str]) -> None:
    for extras in folder.iterdir():
        # One with a dot is still being written by another run.
        if extras.name not in keys and not extras.name.startswith("."):
            shutil.rmtree(extras, ignore_errors=True)
