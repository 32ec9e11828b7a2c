"""The words for what an image lacks, with the setting or the variant that would bring it."""

import json
from collections.abc import Mapping, Sequence

from rayflake_core.errors import redact
from rayflake_core.names import normalize_name
from rayflake_node.uv_run.holdings import Holdings, requirement_of
from rayflake_node.uv_run.projects import Project, at

_MOST_NAMES = 4


def some(names: Sequence[str]) -> str:
    more = f" and {len(names) - _MOST_NAMES} more" if len(names) > _MOST_NAMES else ""
    return redact(", ".join(names[:_MOST_NAMES])) + more


def _variant_with(project: Project, asked: Mapping[str, Sequence[str]]) -> str | None:
    own = at(project.table, "tool", "rayflake")
    for name in at(own, "variant"):
        settings = own | at(own, "variant", name)
        if all(set(names) <= set(map(normalize_name, settings.get(key, []))) for key, names in asked.items()):
            return name
    return None


def _excluded_by(project: Project, names: Sequence[str]) -> set[str]:
    """The extras and groups that can't be installed beside those."""
    conflicts = at(project.table, "tool", "uv").get("conflicts", [])
    sets = [{normalize_name(each.get("extra") or each.get("group", "")) for each in one} for one in conflicts]
    return {name for one in sets if one.intersection(names) for name in one}.difference(names)


def how_to_choose(
    project: Project, holdings: Holdings, asked: Mapping[str, Sequence[str]], lacking: Mapping[str, Sequence[str]]
) -> str:
    """`asked` has the line's `extras` and `groups`, and `lacking` those of them that the image doesn't hold."""
    if variant := _variant_with(project, asked):
        return f"The variant `{variant}` has what it asks for: build or submit with --variant {variant}."
    settings = []
    for key, names in ((key, names) for key, names in lacking.items() if names):
        now = holdings.chosen(key)
        if key == "groups" and holdings.groups is None:
            usual = at(project.table, "tool", "uv").get("default-groups", [])
            now = ["main", *(each for each in (project.offers(key) if usual == "all" else usual) if each != "dev")]
        kept = [each for each in now if each not in _excluded_by(project, names)]
        settings.append(f"{key} = {json.dumps(list(dict.fromkeys([*kept, *names])))}")
    return f"Set {' and '.join(settings)} under [tool.rayflake] or in a variant, and build again."


def how_to_add(project: Project, holdings: Holdings, requirements: Sequence[str]) -> str:
    """For packages that the line or a script names itself."""

    def names_in(texts: Sequence[str]) -> set[str]:
        return {normalize_name(wanted.name) for wanted in map(requirement_of, texts) if wanted}

    wanted = names_in([each.partition(" (it has")[0] for each in requirements])
    for key in ("extras", "groups"):
        for name in (name for name in project.offers(key) if name not in holdings.chosen(key)):
            if wanted and wanted <= names_in(list(project.declares(key, name))):
                choice = {key: [name]}
                return f"The {key[:-1]} `{name}` has that. {how_to_choose(project, holdings, choice, choice)}"
    return "Add that to the project's dependencies, or to an extra that `extras` names under [tool.rayflake]."
