"""A project's conda or pixi environment, which rayflake doesn't install."""

from pathlib import Path

from rayflake.model.reading import Table

_FILES = ("environment.yml", "environment.yaml", "pixi.toml")


def unread_environments(folder: Path, pyproject: Table) -> dict[str, str]:
    """What to tell the user, by the name of the file or table."""
    names = [name for name in _FILES if (folder / name).is_file()]
    return {
        name: (
            f"{name} is not read. List the Python packages that only it names among the project's dependencies, "
            "and its other packages in `native-packages` under [tool.rayflake]."
        )
        for name in names + ["tool.pixi"] * ("pixi" in pyproject.get("tool", {}))
    }
