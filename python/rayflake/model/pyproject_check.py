"""What is wrong with a pyproject.toml, in the user's own terms."""

import difflib
from collections.abc import Iterator, Mapping
from typing import Annotated, Any

from rayflake.model.forms import Must, keys_of, matching, misfits
from rayflake.model.manifest_keys import MANIFEST, PAIRS, SLURM, TEXTS
from rayflake.model.reading import Table
from rayflake.model.settings import Download, ImagePath, Settings, layer_of_step, table_for
from rayflake.model.users import DEFAULT_USER, FORMS, parse_user
from rayflake_core.secrets.rule import secret_in_command, secret_in_variable

# What rayflake reads of other tools' tables.
_PYPROJECT = {
    "project": {
        **dict.fromkeys(["name", "version", "description", "requires-python"], str),
        **dict.fromkeys(["dynamic", "dependencies"], TEXTS),
        **dict.fromkeys(["urls", "scripts", "gui-scripts"], PAIRS),
        "optional-dependencies": {str: TEXTS},
        "entry-points": {str: PAIRS},
    },
    "build-system": {"requires": TEXTS, "build-backend": str},
    "dependency-groups": dict,
    "tool": {
        "poetry": {"name": str, "version": str, "group": dict},
        "hatch": {"build": {"targets": dict}},
        "pdm": dict,
        "setuptools": {"package-dir": PAIRS, "dynamic": {"dependencies": dict, "optional-dependencies": {str: dict}}},
        "uv": {"sources": dict},
    },
}
_VARIANTS_NAME = matching(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,23}", "up to 24 letters, digits, dots, dashes and underscores")
_AS_A_VARIANT = Must("a table, written as [tool.rayflake.variant.NAME]")
# These are typed otherwise than `Settings` holds them.
_AS_TYPED = {
    "files": {ImagePath: Download | Annotated[tuple[Download, ...], Must("a download, or a list of them", bool)]},
    "variant": {Annotated[str, _VARIANTS_NAME]: Annotated[dict, _AS_A_VARIANT]},
    "manifest": MANIFEST,
    "slurm": SLURM,
}


def _is_like_ours(name: str) -> bool:
    return bool(difflib.get_close_matches(name.lower(), ["rayflake"], cutoff=0.85))


def problems_in(pyproject: Table) -> Iterator[str]:
    yield from misfits(pyproject, _PYPROJECT, "", is_ours=False)
    tools = pyproject.get("tool", {})
    if not isinstance(tools, dict):
        return
    misplaced = [name for name in pyproject if _is_like_ours(name)]
    misplaced += [f"tool.{name}" for name in tools if name != "rayflake" and _is_like_ours(name)]
    for top in ("tools", "Tool", "TOOL"):
        misplaced += (
            [f"{top}.rayflake"] if isinstance(pyproject.get(top), dict) and "rayflake" in pyproject[top] else []
        )
    yield from (f"nothing reads [{name}]. Did you mean [tool.rayflake]?" for name in misplaced)

    settings = tools.get("rayflake", {})
    yield from list(errors_of_form(settings)) or _problems_of_each_image(settings)
    for text in _texts_in([settings, pyproject.get("project")]):
        if "\0" in text:
            yield f"{text!r} holds a NUL character, which no image can. Take it out."


def errors_of_form(settings: Any) -> Iterator[str]:
    form = keys_of(Settings) | _AS_TYPED
    yield from misfits(settings, form, "tool.rayflake")
    variants = settings.get("variant") if isinstance(settings, dict) else None
    for name, each in variants.items() if isinstance(variants, dict) else ():
        if isinstance(each, dict):
            yield from misfits(each, form, f"tool.rayflake.variant.{name}")
            yield from [f"[tool.rayflake.variant.{name}] has variants of its own. Move them up."] * ("variant" in each)


def _problems_of_each_image(settings: Table) -> Iterator[str]:
    own = list(_problems_beyond_form(table_for(settings, None)))
    yield from own
    for name in settings.get("variant", {}):
        problems = _problems_beyond_form(table_for(settings, name))
        yield from (f"in the variant {name}, {problem}" for problem in problems if problem not in own)


def _problems_of_steps(steps: list[Table]) -> Iterator[str]:
    names = [layer_of_step(step["name"]) for step in steps]
    yield from (f"two steps would be the layer {name}. Rename one." for name in names if names.count(name) > 1)
    for step in steps:
        if step.get("secrets") and not step.get("network"):
            yield f"the step `{step['name']}` has `secrets`, which only a step with `network = true` can be given."
        if token := secret_in_command(" ".join([step["run"], *step.get("secrets", [])])):
            yield f"the step `{step['name']}` holds {token}. Read it from a variable, and name that in its `secrets`."


def _problems_of_files(files: Table) -> Iterator[str]:
    for path, given in files.items():
        downloads = given if isinstance(given, list) else [given]
        is_plain = any(not each.get("unpack") for each in downloads)
        if is_plain and (path == "/" or len(downloads) > 1 or "strip-components" in downloads[0]):
            yield f"tool.rayflake.files: what is given for {path} is only for archives. Add `unpack = true`."


def _problems_beyond_form(settings: Table) -> Iterator[str]:
    if parse_user(settings.get("user", DEFAULT_USER)) is None:
        yield f"tool.rayflake.user: {settings['user']!r} must be {FORMS}, below 2^31."
    if settings.get("lazy") and settings.get("compression") == "zstd":
        yield "[tool.rayflake] has `lazy`, and SOCI reads gzip layers alone. Take `compression` out."
    yield from _problems_of_steps(settings.get("step", []))
    yield from _problems_of_files(settings.get("files", {}))
    public = {key: settings.get(key, {}) for key in ("environment", "labels")}
    public |= {key: {"": " ".join(settings.get(key, []))} for key in ("entrypoint", "command")}
    public |= {
        f"source.{name}.environment": each.get("environment", {}) for name, each in settings.get("source", {}).items()
    }
    for key, values in public.items():
        yield from secrets_among(f"tool.rayflake.{key}", values)


def secrets_among(table: str, values: Mapping[str, object]) -> Iterator[str]:
    """A value with no name is a command."""
    for name, value in values.items():
        if secret := secret_in_variable(name, str(value)) if name else secret_in_command(str(value)):
            yield (
                f"{f'{table}.{name}'.rstrip('.')} holds {secret}, which all who have the image or the Nix store could "
                "read. Take it out. A job can get it from `manifest --env-from-secret` or `run --env`."
            )


def _texts_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in [*value, *value.values()] if isinstance(value, dict) else value:
            yield from _texts_in(item)
