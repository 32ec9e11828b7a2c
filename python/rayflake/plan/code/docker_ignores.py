"""What .dockerignore keeps out. Unlike git's, each pattern starts at the top, and can take back what is in a folder."""

import posixpath
import re
from pathlib import Path

from rayflake.plan.code.ignore_file import IgnoreFile, lines_of
from rayflake.plan.code.patterns import Includes


class DockerIgnores:
    """For the paths below `root`. The file lies in `context`, and has no say over a folder that it ignores whole."""

    def __init__(self, context: Path, root: Path) -> None:
        is_inside = root.resolve().is_relative_to(context.resolve())
        # Docker takes the second in place of the first.
        lines = (
            lines_of(context / "Dockerfile.dockerignore") or lines_of(context / ".dockerignore") if is_inside else []
        )
        typed = (line.strip() for line in lines if line.strip() and not line.startswith("#"))
        rules = [
            (line[0] == "!", posixpath.normpath("/" + line.removeprefix("!").strip().lstrip("/"))) for line in typed
        ]
        self._rules = [(is_kept, IgnoreFile([each, f"{each}/**"])) for is_kept, each in reversed(rules) if each != "/"]
        self._kept = Includes(re.sub(r"\[.*?\]|\\.?", "?", pattern) for is_kept, pattern in rules if is_kept)
        self._start = str(root.resolve().relative_to(context.resolve())) if is_inside else "."
        if self._start != "." and self(".", is_folder=True):
            self._rules = []

    def __call__(self, path: str, *, is_folder: bool) -> bool:
        if not self._rules:
            return False
        path = posixpath.normpath(f"{self._start}/{path}")
        is_kept = next((is_kept for is_kept, spec in self._rules if spec.verdict(path, is_folder=is_folder)), True)
        return not (is_kept or (is_folder and self._kept.lead_through(path)))
