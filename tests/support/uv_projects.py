"""uv projects whose only index is their own folder `wheels`."""

import sys

from rayflake.project.locks.uv_tool import output_of
from support.projects import write_files


def with_uv(project, dependencies, more="", pythons=">=3.10"):
    head = f'[project]\nname = "app"\nversion = "1"\nrequires-python = "{pythons}"\ndependencies = {dependencies}\n'
    write_files(project, {"pyproject.toml": f'{head}{more}\n[tool.uv]\nno-index = true\nfind-links = ["wheels"]\n'})
    return project


def uv_locked(project, *arguments):
    output_of("lock", f"--python={sys.executable}", cwd=with_uv(project, *arguments), failure="")
    return project
