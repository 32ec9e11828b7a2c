"""The user's git settings that say how to reach a server, without those that would change the files."""

import os
import re
from pathlib import Path

from rayflake_core.programs import run

# Lists of what may stay, since git keeps gaining ways to change a checkout.
_SETTINGS = re.compile(
    r"(credential|url|http|ssh|protocol|safe)\..+|core\.(askpass|gitproxy|sshcommand)|remote\.origin\.proxy.*"
)
_VARIABLES = re.compile(r"GIT_(ALLOW_PROTOCOL|ASKPASS|EXEC_PATH|(CURL|HTTP|PROTOCOL|PROXY|SSH|SSL|TRACE).*)")


def access_only(url: str, scratch: Path) -> dict[str, str]:
    """The variables for a git that logs in as the user's does, and checks out as a new one does.

    It keeps a file in `scratch`, which only the user may enter: a setting may hold a token.
    """
    environment = {
        name: value for name, value in os.environ.items() if name[:4] != "GIT_" or _VARIABLES.fullmatch(name)
    }
    configuration = scratch / "gitconfig"
    entries = _entries(url, scratch / "probe", environment)
    configuration.write_bytes(os.fsencode("".join(_as_text(*each) for each in entries if _SETTINGS.fullmatch(each[0]))))
    return environment | {
        "GIT_CONFIG_GLOBAL": str(configuration),
        "GIT_CONFIG_NOSYSTEM": "1",
        "GIT_ATTR_NOSYSTEM": "1",
        "GIT_TEMPLATE_DIR": "",
        "GIT_TERMINAL_PROMPT": "0",
    }


def _entries(url: str, probe: Path, environment: dict[str, str]) -> list[tuple[str, str]]:
    """Asked in a repository with this remote, since an `includeIf` may depend on it."""
    own = environment | {name: value for name, value in os.environ.items() if name.startswith("GIT_CONFIG_")}
    action = "read your git configuration"
    run(["git", "init", "--quiet", "--template=", probe], action, env=own)
    run(["git", "-C", probe, "config", "--", "remote.origin.url", url], action, env=own)
    listing = os.fsdecode(run(["git", "-C", probe, "config", "--list", "--null"], action, env=own))
    parts = (entry.partition("\n") for entry in listing.split("\0") if entry)
    return [(key, value if has_value else "true") for key, has_value, value in parts]


def _as_text(key: str, value: str) -> str:
    section, _, rest = key.partition(".")
    subsection, has_subsection, name = rest.rpartition(".")
    header = f"{section} {_quoted(subsection)}" if has_subsection else section
    return f"[{header}]\n{name} = {_quoted(value)}\n"


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'
