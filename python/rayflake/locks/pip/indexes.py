"""pip's mirrors and private indexes, for uv, which doesn't read pip's settings by itself."""

import ast
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote, urlsplit

from rayflake.locks.pip.internals import PUBLIC_INDEX
from rayflake.model.project import Project
from rayflake.model.reading import Table, toml_if_there
from rayflake_core.errors import UserError, redact

UV_INDEX_VARIABLES = ("UV_INDEX", "UV_DEFAULT_INDEX", "UV_INDEX_URL", "UV_EXTRA_INDEX_URL", "UV_FIND_LINKS")
_UV_INDEX_SETTINGS = {"index", "index-url", "extra-index-url", "find-links", "no-index"}


@dataclass(frozen=True)
class Indexes:
    # None is the public one.
    main: str | None = None
    extra: tuple[str, ...] = ()
    find_links: tuple[str, ...] = ()
    no_index: bool = False

    def __bool__(self) -> bool:
        return self != Indexes()

    @property
    def addresses(self) -> list[str]:
        return [*filter(None, [self.main]), *self.extra, *self.find_links]

    @property
    def options(self) -> list[str]:
        return ["--no-index"] * self.no_index

    @property
    def variables(self) -> dict[str, str]:
        """Variables, since an address may hold a password and anyone can read a command line."""
        values = {
            "UV_INDEX_URL": self.main,
            "UV_EXTRA_INDEX_URL": " ".join(self.extra),
            "UV_FIND_LINKS": ",".join(self.find_links),
        }
        return {name: value for name, value in values.items() if value}


def users_uv_settings() -> list[Table]:
    if named := os.environ.get("UV_CONFIG_FILE"):
        return [toml_if_there(Path(named))]
    home = os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config"
    return [toml_if_there(Path(folder, "uv/uv.toml")) for folder in (home, "/etc")]


def _pips_settings() -> dict[str, str]:
    listed = subprocess.run([sys.executable, "-m", "pip", "config", "list"], capture_output=True, text=True)
    if listed.returncode:
        raise UserError(f"pip cannot read its settings. Mend what it names.\n{redact(listed.stdout + listed.stderr)}")
    entries = dict(line.split("=", 1) for line in listed.stdout.splitlines() if "=" in line)
    # A later section comes before an earlier one.
    return {
        key.removeprefix(section): ast.literal_eval(value)
        for section in ("global.", "download.", "install.", ":env:.")
        for key, value in entries.items()
        if key.startswith(section)
    }


def _link_place(text: str) -> str | None:
    """pip passes over a folder that does not exist, where uv would stop."""
    if text.startswith(("http:", "https:")):
        return text
    path = Path(unquote(urlsplit(text).path) if text.startswith("file:") else text).expanduser()
    return str(path.resolve()) if path.exists() else None


def _names_an_index(settings: Table) -> bool:
    general = [each for each in settings.get("index", []) if not each.get("explicit")]
    stated = settings.get("pip", {}) | settings | {"index": general}
    return any(stated.get(key) for key in _UV_INDEX_SETTINGS)


def uv_has_indexes(project: Project) -> bool:
    """One that it asks only for named packages doesn't count."""
    settings = [project.workspace.uv_table, *users_uv_settings()]
    return any(map(os.environ.get, UV_INDEX_VARIABLES)) or any(map(_names_an_index, settings))


def pips_indexes(project: Project) -> Indexes:
    """None of them where uv has some of its own."""
    if uv_has_indexes(project):
        return Indexes()
    settings = _pips_settings()
    main = settings.get("index-url", PUBLIC_INDEX).strip()
    return Indexes(
        None if main.rstrip("/") == PUBLIC_INDEX.rstrip("/") else main,
        tuple(settings.get("extra-index-url", "").split()),
        tuple(filter(None, map(_link_place, settings.get("find-links", "").split()))),
        settings.get("no-index", "").lower() in ("1", "y", "yes", "t", "true", "on"),
    )
