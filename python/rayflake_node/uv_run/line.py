"""A command line of uv's, as far as it says what to run and with which packages."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

_SHORT = {
    "-C": "--config-setting",
    "-f": "--find-links",
    "-i": "--index-url",
    "-P": "--upgrade-package",
    "-p": "--python",
    "-w": "--with",
    "-h": "--help",
    "-m": "--module",
    "-s": "--script",
}
# Those of `uv run` and `uv sync`. A test compares them with uv's own.
WITH_A_VALUE = frozenset(
    f"--{name}"
    for names in (
        "extra no-extra group no-group only-group package with with-editable with-requirements env-file",
        "directory project config-file cache-dir color python python-platform python-preference python-fetch",
        "index default-index index-url extra-index-url find-links index-strategy keyring-provider",
        "allow-insecure-host trusted-host tls-ca-store upgrade-package upgrade-group reinstall-package",
        "resolution prerelease prerelease-package fork-strategy exclude-newer exclude-newer-package link-mode",
        "config-setting config-settings config-settings-package no-build-isolation-package no-editable-package",
        "no-sources-package no-build-package no-binary-package refresh-package max-recursion-depth",
        "preview-features preview-feature variants-target output-format no-install-package only-install-package",
    )
    for name in names.split()
)
_VARIABLES = {"--directory": "UV_WORKING_DIR", "--project": "UV_PROJECT", "--python": "UV_PYTHON"}
# A comma also stands between a requirement's extras, and between its bounds.
_BETWEEN_NAMES = re.compile(r",(?![^\[]*\])(?=\s*[A-Za-z0-9])")


class Option(NamedTuple):
    name: str
    value: str | None = None

    def __str__(self) -> str:
        return self.name if self.value is None else f"{self.name}={self.value}"


class Line(NamedTuple):
    # Such as `run`.
    action: str
    options: tuple[Option, ...]
    command: tuple[str, ...]
    variables: Mapping[str, str]

    def has(self, *names: str) -> bool:
        return any(option.name in names for option in self.options)

    def values(self, *names: str) -> list[str]:
        return [option.value or "" for option in self.options if option.name in names]

    def listed(self, *names: str) -> list[str]:
        """For the options whose value may be a list."""
        return [part.strip() for value in self.values(*names) for part in _BETWEEN_NAMES.split(value)]

    def value(self, name: str) -> str:
        return (self.values(name) or [self.variables.get(_VARIABLES.get(name, ""), "")])[-1]

    def is_on(self, variable: str, *, unless_set: bool = False) -> bool:
        value = self.variables.get(variable)
        return value.lower() in ("1", "true", "t", "yes", "y", "on") if value else unless_set

    @property
    def uses_a_project(self) -> bool:
        return not (self.has("--no-project", "--no_workspace") or self.is_on("UV_NO_PROJECT"))

    @property
    def env_files(self) -> list[str]:
        if self.has("--no-env-file") or self.is_on("UV_NO_ENV_FILE"):
            return []
        return self.values("--env-file") or self.variables.get("UV_ENV_FILE", "").split()


def _options_in(word: str, rest: Iterator[str]) -> Iterator[Option]:
    if word.startswith("--"):
        name, is_joined, value = word.partition("=")
        yield Option(name, value if is_joined else next(rest, None) if name in WITH_A_VALUE else None)
        return
    for after, letter in enumerate(word[1:], 2):
        if (name := _SHORT.get(f"-{letter}", f"-{letter}")) in WITH_A_VALUE:
            yield Option(name, word[after:].removeprefix("=") or next(rest, None))
            return
        yield Option(name)


def parse(arguments: Sequence[str], variables: Mapping[str, str]) -> Line:
    """`arguments` are what follows `uv`. Options may stand before the action too."""
    action, options, rest = "", list[Option](), iter(arguments)
    for word in rest:
        if word == "--":
            break
        if word.startswith("-") and word != "-":
            options += _options_in(word, rest)
        elif action:
            return Line(action, tuple(options), (word, *rest), variables)
        else:
            action = word
    return Line(action, tuple(options), tuple(rest), variables)
