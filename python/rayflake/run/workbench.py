"""JupyterLab in a container: on the loopback alone, and never without a token."""

import secrets
import socket
from dataclasses import replace

from rayflake.model.project import Project
from rayflake.run.additions import LOOPBACK, Port
from rayflake.run.container import Container
from rayflake_core.errors import UserError

_PROGRAM, _PORT, _TOKEN = "/usr/bin/rayflake-workbench", 8888, "JUPYTER_TOKEN"


def _free_port() -> int:
    try:
        server = socket.create_server((LOOPBACK, _PORT))
    except OSError:
        server = socket.create_server((LOOPBACK, 0))
    with server:
        return int(server.getsockname()[1])


def _check(project: Project, container: Container) -> None:
    if not project.settings.workbench:
        raise UserError(
            f"the image has no workbench. Set `workbench = true` under [tool.rayflake] in {project.file}, "
            "and run `rayflake lock`."
        )
    if container.command:
        raise UserError("--workbench starts JupyterLab, and takes no command. Leave one of them out.")
    if not container.has_network:
        raise UserError("--workbench needs a network for its port. Leave --no-network out.")
    if any(variable.partition("=")[0] == _TOKEN for variable in container.variables):
        raise UserError(f"--workbench makes a new token each time. Leave --env {_TOKEN} out.")
    if any(port.inner == _PORT and port.address != LOOPBACK for port in container.ports):
        raise UserError(
            f"the workbench is published on {LOOPBACK} alone. Write --publish HOST_PORT:{_PORT}, "
            "and reach it from another machine with `ssh -L`."
        )


def as_workbench(project: Project, container: Container) -> Container:
    _check(project, container)
    is_published = any(port.inner == _PORT for port in container.ports)
    ports = container.ports + ([] if is_published else [Port(_free_port(), _PORT)])
    return replace(container, command=[_PROGRAM], ports=ports, secrets={_TOKEN: secrets.token_hex(24)})


def address_of(workbench: Container) -> str:
    port = next(port for port in workbench.ports if port.inner == _PORT)
    return f"http://{port.address}:{port.outer}/lab?token={workbench.secrets[_TOKEN]}"
