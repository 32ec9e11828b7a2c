"""What an image holds, and whether that meets a requirement."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from rayflake_core.names import normalize_name

if TYPE_CHECKING:
    from pip._vendor.packaging.requirements import Requirement


class Installed(NamedTuple):
    # Empty where only a build would show it.
    version: str
    requires: Sequence[str] = ()


class Environment(NamedTuple):
    packages: Mapping[str, Installed]
    markers: Mapping[str, str]


def requirement_of(text: str) -> "Requirement | None":
    # pip is in every image and beside the CLI, and `packaging` need not be. It is slow to load, and seldom needed.
    from pip._vendor.packaging.requirements import InvalidRequirement, Requirement

    try:
        return Requirement(text)
    except InvalidRequirement:
        return None


def admits(bounds: str, version: str) -> bool:
    wanted = requirement_of(f"anything {bounds}")
    return wanted is not None and wanted.specifier.contains(version, prereleases=True)


@dataclass(frozen=True)
class Holdings:
    # The project and the settings that the image was built from. A step, which runs in half an image, has no project.
    project: str | None
    lock: str
    extras: Sequence[str]
    groups: Sequence[str] | None
    # With its patch release.
    python: Callable[[], str]
    # The program itself.
    uv: str
    # It is asked only for what the settings don't answer.
    environment: Callable[[], Environment]

    def chosen(self, setting: str) -> list[str]:
        return [normalize_name(name) for name in (self.extras if setting == "extras" else self.groups or ())]

    def unmet(self, requirements: Iterable[str]) -> list[str]:
        """Those that it lacks, and what it lacks of their extras."""
        waiting, seen, lacking = [(text, "") for text in requirements], set(), []
        for text, extra in waiting:
            packages, markers = self.environment()
            if not (wanted := requirement_of(text)):
                lacking.append(text)
                continue
            if wanted.marker and not wanted.marker.evaluate({**markers, "extra": extra}):
                continue
            name, asked = normalize_name(wanted.name), text.partition(";")[0].strip()
            if not (found := packages.get(name)):
                lacking.append(asked)
            elif found.version and not wanted.specifier.contains(found.version, prereleases=True):
                lacking.append(f"{asked} (it has {found.version})")
            else:
                for each in sorted(each for each in wanted.extras if (name, each) not in seen):
                    seen.add((name, each))
                    waiting += [(need, each) for need in found.requires if "extra" in need.partition(";")[2]]
        return list(dict.fromkeys(lacking))
