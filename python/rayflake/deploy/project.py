"""What a deployment takes from the project around it. It is read here because an image has no `rayflake.project`."""

import difflib
import re
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rayflake.users import DEFAULT_USER, FORMS, User, parse_user
from rayflake_core.errors import UserError

_NAMES_THE_TABLE = re.compile(rb"(?<![\w-])manifest[\"' \t]*[.=\]]")


@dataclass(frozen=True)
class Project:
    folder: Path

    @property
    def file(self) -> Path:
        return self.folder / "pyproject.toml"

    def user(self) -> User:
        """The default user, where the project sets none."""
        try:
            setting = self._settings().get("user", DEFAULT_USER)
        except _Unreadable as error:
            raise UserError(f"{self.file}: its `user` setting cannot be read. {error}, or pass --user.") from None
        user = parse_user(setting) if isinstance(setting, str) else None
        if user is None:
            raise UserError(f"{self.file}: tool.rayflake.user is not valid. Use text in quotes: {FORMS}.")
        return user

    def manifest_table(self) -> Any:
        try:
            settings = self._settings()
        except _Unreadable as error:
            if _NAMES_THE_TABLE.search(self.file.read_bytes().replace(b"\0", b"")):
                raise UserError(f"{self.file}: [tool.rayflake.manifest] cannot be read. {error}.") from None
            return {}
        for key in settings:
            if key != "manifest" and difflib.get_close_matches(key.lower(), ["manifest"], cutoff=0.8):
                raise UserError(f"{self.file}: [tool.rayflake] has no setting `{key}`. Did you mean `manifest`?")
        return settings.get("manifest", {})

    def _settings(self) -> dict[str, Any]:
        content = self.file.read_bytes() if self.file.is_file() else b""
        # Another tool's project is not ours to find fault with. The zeros are those of UTF-16.
        if b"rayflake" not in content.replace(b"\0", b""):
            return {}
        try:
            return dict(tomllib.loads(content.decode("utf-8-sig")).get("tool", {}).get("rayflake", {}))
        except UnicodeDecodeError:
            raise _Unreadable("Save the file as UTF-8") from None
        except (ValueError, TypeError, RecursionError, AttributeError) as error:
            raise _Unreadable(f"Mend the file ({error})") from None


class _Unreadable(Exception):
    """Its text is the fix."""


def suggestion(word: str, known: Iterable[str]) -> str:
    choices = sorted(known)
    close = difflib.get_close_matches(word.lower(), choices, n=1)
    return f"Did you mean `{close[0]}`?" if close else f"Choose from: {', '.join(choices)}."
