"""As much of a plan as an edit of the code needs. A registry may hold it, so it has no address and no setting."""

from collections.abc import Mapping

import msgspec
from msgspec import structs, to_builtins

from rayflake.model.package import FromFolder, Package
from rayflake.model.plan import Build, OwnPackage, Plan, Platform
from rayflake.model.reading import digest_of
from rayflake_core.audit.finding import Finding


class Outline(msgspec.Struct, frozen=True):
    # Of all in the plan that reaches a layer below the code.
    digest: str
    lock: str
    target: Platform
    # Without their builds.
    own: tuple[OwnPackage, ...]
    # The names of those whose backend must run, each with whether it takes a patch or a package of this machine.
    backends: Mapping[str, bool]
    # The packages that lie on this machine, with those that only build others.
    local: tuple[Package, ...]
    # The folders among them whose packages are in the image.
    installed_folders: tuple[str, ...]
    package_names: tuple[str, ...]
    patches: tuple[str, ...]
    findings: tuple[Finding, ...]
    # Why the image can take no Ray job, for the user to read at each build.
    note: str | None

    @property
    def runs_a_backend(self) -> bool:
        return bool(self.backends)


def _below_the_code(plan: Plan) -> Plan:
    settings = structs.replace(
        plan.settings, name=None, tag=None, variant=None, include=None, exclude=(), ignore_findings=()
    )
    return structs.replace(plan, settings=settings, own=tuple(structs.replace(own, pyproject={}) for own in plan.own))


def _reads_local_files(build: Build) -> bool:
    tools = build.requires
    return bool(build.patches) or any(each.path or (each.build and _reads_local_files(each.build)) for each in tools)


def outline_of(plan: Plan, findings: list[Finding], note: str | None) -> Outline:
    patches = {name for names in plan.settings.patches.values() for name in names}
    patches.update(name for build in plan.builds for name in build.patches)
    local = (each for each in plan.with_build_tools() if each.path)
    return Outline(
        digest_of(to_builtins(_below_the_code(plan))),
        plan.lock,
        plan.target,
        tuple(structs.replace(own, build=None) for own in plan.own),
        {own.name: _reads_local_files(own.build) for own in plan.own if own.build},
        tuple(dict.fromkeys(Package(each.name, each.version, each.origin, each.file, each.sha256) for each in local)),
        tuple(each.origin.path for each in plan.packages if isinstance(each.origin, FromFolder)),
        tuple(each.name for each in plan.packages + plan.tools),
        tuple(sorted(patches)),
        tuple(findings),
        note,
    )
