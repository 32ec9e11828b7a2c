"""Whether an image holds the extras, the groups and the workspace's members that a line chooses."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rayflake_core.names import normalize_name
from rayflake_node.uv_run.advice import how_to_choose, some
from rayflake_node.uv_run.holdings import Holdings, requirement_of
from rayflake_node.uv_run.line import Line
from rayflake_node.uv_run.projects import Project, at, locked


def _asked_of(line: Line, projects: Sequence[Project]) -> dict[str, list[str]]:
    """The default groups are not among them: the image has those that its settings chose."""
    named = {"extras": line.listed("--extra"), "groups": line.values("--group", "--only-group")}
    named["groups"] += ["dev"] * (line.has("--dev", "--only-dev") and not line.has("--no-dev"))
    unwanted = {"extras": line.values("--no-extra"), "groups": line.values("--no-group")}
    unwanted["groups"] += ["dev"] * line.has("--no-dev")
    for key in (key for key in named if line.has(f"--all-{key}")):
        named[key] += [name for project in projects for name in project.offers(key)]
    left_out = {key: set(map(normalize_name, names)) for key, names in unwanted.items()}
    return {
        key: [name for name in dict.fromkeys(map(normalize_name, names)) if name and name not in left_out[key]]
        for key, names in named.items()
    }


def _options(choices: dict[str, list[str]]) -> list[str]:
    return [f"--{key[:-1]}={name}" for key, names in choices.items() for name in names if name != "main"]


@dataclass(frozen=True)
class _Package:
    """A project or a member, as a line's subject."""

    name: str
    # The one that the line starts in, and the package's own. The second's table is empty if its folder is not there.
    start: Project
    project: Project
    holdings: Holdings

    @property
    def is_the_images(self) -> bool:
        return self.name in ("", self.holdings.project)

    @property
    def shares_a_workspace(self) -> bool:
        return any(member.name == self.holdings.project for member in self.start.members())

    def _locked(self, options: Sequence[str], name: str | None = None) -> list[str] | None:
        # A uv.lock that the image was not built from says nothing of it.
        if self.holdings.lock != "uv.lock" and self.is_the_images:
            return None
        member = [f"--package={each}"] if (each := name or self.name) else []
        return locked(self.holdings.uv, self.start.folder, ["--no-default-groups", *member, *options])

    def lacks(self) -> list[str]:
        """With no extra and no group."""
        # A project that is no relative of the image's is a job's uploaded folder, which nothing installs.
        is_uploaded = self.name == self.start.name and not self.shares_a_workspace
        if (pins := self._locked(["--no-emit-project"] * is_uploaded)) is None:
            is_package = at(self.project.table, "tool", "uv").get("package", "build-system" in self.project.table)
            itself = [self.name] * (not self.project.table or (is_package and not is_uploaded))
            return self.holdings.unmet([*itself, *at(self.project.table, "project").get("dependencies", [])])
        # Where extras conflict, the lock has several versions of a package, and the image has the one for its own.
        chosen = _options({key: self.holdings.chosen(key) for key in ("extras", "groups")})
        shared = {each.name for each in map(requirement_of, self._locked(chosen, self.holdings.project) or []) if each}
        return self.holdings.unmet(pin for pin in pins if not (each := requirement_of(pin)) or each.name not in shared)

    def lacks_for(self, key: str, name: str, held: dict[str, list[str]]) -> list[str] | None:
        """None if it has no such extra or group, as far as its files say."""
        with_it = self._locked(_options(held | {key: [*held[key], name]}))
        without = self._locked(_options(held)) if with_it is not None else None
        if with_it is None and any(held.values()):
            return self.lacks_for(key, name, {each: [] for each in held})
        if with_it is not None and without is not None:
            return self.holdings.unmet(pin for pin in with_it if pin not in without)
        return self.holdings.unmet(self.project.declares(key, name)) if name in self.project.offers(key) else None


def _subjects(line: Line, start: Project, holdings: Holdings) -> list[_Package]:
    if not line.has("--package", "--all-packages"):
        return [_Package(start.name, start, start, holdings)]
    members = {member.name: member for member in start.members()}
    names = list(map(normalize_name, line.values("--package"))) or list(members) or [""]
    return [_Package(name, start, members.get(name, Project(start.folder, {})), holdings) for name in names]


def _how_to_get(package: _Package, extras: Sequence[str] = ()) -> str:
    wanted = package.name + (f"[{','.join(extras)}]" if extras else "")
    other = f"Add {wanted} to its dependencies or to one of its `extras`"
    if package.name == package.start.name and not package.shares_a_workspace:
        other = "Write `uv run --no-sync`, with no extra or group, to run on its packages as they are"
    own = f"build an image of `{package.name}`: name its folder to `rayflake build`, or with --project"
    return f"The image is that of `{package.holdings.project}`. {other}, or {own}."


def _problems_of(package: _Package, asked: dict[str, list[str]], *, is_alone: bool) -> Iterator[str]:
    holdings, project = package.holdings, package.project
    held = {
        key: [name for name in names if package.is_the_images and name in holdings.chosen(key)]
        for key, names in asked.items()
    }
    lacking: dict[str, list[str]] = {key: [] for key in asked}
    for key, name in ((key, name) for key, names in asked.items() for name in names if name not in held[key]):
        unmet = package.lacks_for(key, name, held)
        if unmet is None and not is_alone:
            continue
        if (
            unmet is None
            and project.name
            and "optional-dependencies" not in str(at(project.table, "project").get("dynamic"))
        ):
            known = ", ".join(project.offers(key)) or "none"
            yield f"{project.folder}/pyproject.toml has no {key[:-1]} `{name}`. Its {key}: {known}."
        elif unmet != []:
            lacking[key].append(name)
            yield f"the image lacks the {key[:-1]} `{name}`" + (f", which needs {some(unmet)}." if unmet else ".")
    if any(lacking.values()):
        is_own = package.is_the_images
        yield how_to_choose(project, holdings, asked, lacking) if is_own else _how_to_get(package, lacking["extras"])


def problems_with_choices(line: Line, start: Project, holdings: Holdings) -> Iterator[str]:
    packages = _subjects(line, start, holdings)
    asked = _asked_of(line, [package.project for package in packages])
    skips_dependencies = line.has("--only-group", "--only-dev") or (line.has("--no-sync") and not line.has("--package"))
    for package in packages:
        if not (package.is_the_images or skips_dependencies) and (unmet := package.lacks()):
            yield f"the image lacks {some(unmet)}, for the project `{package.name}`. {_how_to_get(package)}"
        else:
            yield from _problems_of(package, asked, is_alone=len(packages) == 1)
