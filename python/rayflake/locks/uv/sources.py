"""[tool.uv.sources], which other tools ignore: they would take a stranger's package of the same name."""

from collections.abc import Iterable

from rayflake.model.project import Project
from rayflake_core.errors import UserError
from rayflake_core.names import normalize_name


def refuse_ignored_sources(project: Project, tool: str, *, kept: Iterable[str]) -> None:
    """Stops before `tool` asks an index. `kept` names the packages that it takes from a source of its own."""
    if ignored := set(map(normalize_name, project.workspace.uv.sources)) - set(map(normalize_name, kept)):
        raise UserError(
            f"{project.file}: [tool.uv.sources] names a source for {min(ignored)}, and {tool} would take that name "
            'from the public index. Lock with uv: set lock = "uv.lock" under [tool.rayflake], and run `rayflake lock`.'
        )
