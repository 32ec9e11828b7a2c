"""What must be mended before a plan can be built. Each is a sentence with its fix."""

from collections.abc import Iterator

from rayflake.data import table
from rayflake.locks.build_tools import BuildTools
from rayflake.locks.crates import compiles_rust
from rayflake.locks.names import POETRY
from rayflake.locks.record import FILE_NAME, Record
from rayflake.locks.selection import RUN_LOCK
from rayflake.model.package import FromGit, by_name
from rayflake.model.plan import Plan
from rayflake.model.project import Project
from rayflake.model.reading import suggest
from rayflake.model.target import GLIBC_PACKAGE
from rayflake.plan.built_against import named_in
from rayflake_core.names import normalize_name


def native_change(project: Project, record: Record, python: str, glibc: str) -> str | None:
    changes = {
        "`native-packages`": sorted(record.specs) != sorted(project.settings.native_packages),
        "the project's Python": record.release_of("python") not in (None, python),
        "`glibc`": record.release_of(GLIBC_PACKAGE) not in (None, glibc),
    }
    what = next((what for what, has_changed in changes.items() if has_changed), None)
    return what and f"{project.path(FILE_NAME)} is stale or missing: {what} has changed. {RUN_LOCK}"


def unrecorded(tools: BuildTools) -> Iterator[str]:
    """What `rayflake lock` must still record of the packages."""
    unhashed = [package for package in tools.selection.packages if package.file and not package.sha256]
    for package in unhashed:
        if isinstance(package.origin, FromGit):
            commit = package.origin.commit
            yield f"{package.name} comes from git, and {FILE_NAME} has no hash for commit {commit}. {RUN_LOCK}"
    if files := [str(package.file) for package in unhashed if not isinstance(package.origin, FromGit)]:
        more = f" and {len(files) - 1} more" * (len(files) > 1)
        yield f"{tools.lock} has no hash for {files[0]}{more}, and nor has {FILE_NAME}. {RUN_LOCK}"
    to_build = (package for package in tools.selection.to_build if package not in unhashed)
    if names := [package.name for package in to_build if not tools.are_locked_for(package)]:
        verb, whose = ("is", "its") if len(names) == 1 else ("are", "their")
        lacking = f"{FILE_NAME} doesn't have {whose} build backends"
        yield f"{', '.join(names)} {verb} built from source, and {lacking}. {RUN_LOCK}"


def unlocked_rust(plan: Plan) -> Iterator[str]:
    builds = {each.name: each.build for each in plan.own} | {each.name: each.build for each in plan.packages}
    for name, build in builds.items():
        if build and compiles_rust(by_name(build.requires)) and not (build.rust and build.rust.toolchain):
            yield f"{name} is built with Rust, and {FILE_NAME} doesn't have its compiler or crates. {RUN_LOCK}"


def extensions_without_kernels(project: Project, plan: Plan) -> Iterator[str]:
    """Without nvcc such a build fails after minutes, or gives a package that fails at its first call."""
    for package in (each for each in plan.packages if each.build and each.name in table("cuda-extensions")):
        if project.settings.source_of(package.name).cuda_architectures is None:
            yield (
                f"{package.name} is a CUDA extension that is compiled from source, and no GPUs are named for it. "
                f'In {project.file}, set cuda-architectures = ["9.0"], for an H100, under '
                f"[tool.rayflake.source.{package.name}]. To build it without nvcc, give an empty list, and tell the "
                "package to skip its kernels in `environment`. If its setup.py imports torch, also set "
                'build-requires = ["torch"].'
            )


def unknown_names(project: Project, plan: Plan) -> Iterator[str]:
    settings, wheels = project.settings, {package.name for package in plan.packages + plan.tools}
    named = {
        "patches": (settings.patches.keys(), wheels),
        "leave-out": (settings.leave_out.keys(), wheels | {normalize_name(each.name) for each in plan.native}),
    }
    # Poetry's reader knows the packages of every group.
    if plan.lock != POETRY:
        named["source"] = settings.source.keys(), wheels | {own.name for own in plan.own}
    for key, (given, known) in named.items():
        for name in sorted(given - known):
            yield f"{project.file}: `{key}` names {name}, which is not in the image. {suggest(name, known)}"
    native = {each.name for each in plan.native} | named_in(settings.native_packages)
    for package, source in settings.source.items():
        for name in sorted(named_in(source.native_packages or ()) - native):
            yield (
                f"{project.file}: [tool.rayflake.source.{package}] is built against {name}, which is not in the image. "
                "Add it to `native-packages` under [tool.rayflake] too."
            )


def unlocked_steps(project: Project, plan: Plan) -> Iterator[str]:
    for step in (step for step in plan.steps if step.network and not step.locked):
        yield (
            f"{project.path(FILE_NAME)} is stale or missing: the step `{step.name}` uses the network, and is new or "
            f"has changed. {RUN_LOCK}"
        )
