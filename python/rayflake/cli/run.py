"""`rayflake run`."""

import argparse
import os
from dataclasses import replace
from pathlib import Path
from typing import NoReturn

from rayflake.cli.arguments import add_variant, current_project
from rayflake.deploy.provenance import provenance_variables
from rayflake.jobs.named_images import commit_of_image, named_image
from rayflake.model.project import Project, load_project, state_folder
from rayflake.run.additions import parse_port, parse_variable, parse_volume
from rayflake.run.container import Container
from rayflake.run.engine import ENGINES, choose_engine
from rayflake.run.gpus import WITHOUT_GPUS, gpu_options
from rayflake.run.host_environments import links_to_environments, shields
from rayflake.run.identity import Identity, identity_for
from rayflake.run.launch import launch
from rayflake.run.local_image import local_image
from rayflake.run.workbench import address_of, as_workbench
from rayflake.supply_chain.release.commit import commit_of
from rayflake_core.errors import UserError
from rayflake_node.generated_modules import WORKSPACE
from rayflake_node.in_job import ON_NODES, OUTPUT_VARIABLE

_SHELL = ["/bin/bash"]
_PASSING_OUTPUT = f"--env={OUTPUT_VARIABLE}={ON_NODES}/run"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "rayflake run [OPTIONS] [-- COMMAND...]"
    parser.add_argument("--project", metavar="DIR", type=Path, help="the project (default: the nearest above)")
    add_variant(parser)
    meaning = "the kind to build (default: eks), or an image to run as it is, such as a job's digest"
    parser.add_argument("--image", metavar="NAME", default="eks", help=meaning)
    for flags, form, meaning in (
        (("-p", "--publish"), "[[ADDRESS:]HOST_PORT:]PORT", "publish a port, on 127.0.0.1 by default"),
        (("-v", "--volume"), "PATH[:TARGET][:ro]", "mount a folder or a file"),
        (("-e", "--env"), "NAME[=VALUE]", "set a variable, or pass your own on"),
    ):
        parser.add_argument(*flags, metavar=form, action="append", default=[], help=f"{meaning}; repeatable")
    parser.add_argument("--no-network", action="store_true", help="give the container a loopback alone")
    parser.add_argument("--no-gpus", action="store_true", help="keep this machine's GPUs out")
    parser.add_argument(
        "--as-cluster", action="store_true", help="mount no folder: see only what a cluster will, as the image's user"
    )
    parser.add_argument("--engine", choices=ENGINES, help="the default is podman, if it is installed")
    parser.add_argument("--workbench", action="store_true", help="start JupyterLab, and print its address")
    parser.add_argument("command", metavar="COMMAND", nargs=argparse.REMAINDER, help="what to run (default: a shell)")


def _container_in(folder: Path, args: argparse.Namespace) -> Container:
    container = Container(
        folder,
        args.command[1:] if args.command[:1] == ["--"] else args.command,
        ports=[parse_port(each) for each in args.publish],
        volumes=[parse_volume(each) for each in args.volume],
        variables=[parse_variable(each) for each in args.env],
        has_network=not args.no_network,
        mounts_project=not args.as_cluster,
    )
    if args.workbench and args.as_cluster:
        raise UserError("with --as-cluster, the notebooks would be lost when the workbench ends. Leave one out.")
    if container.ports and not container.has_network:
        raise UserError("--publish needs a network. Leave it out, or --no-network.")
    return container


def _output_in_project(project: Project, identity: Identity) -> str:
    """So that a script that is written for `submit` runs here too, and keeps its results."""
    folder = state_folder(project, "output")
    if os.geteuid() == 0:
        os.chown(folder, identity.uid, identity.gid, follow_symlinks=False)
    return f"--env={OUTPUT_VARIABLE}={WORKSPACE}/{folder.relative_to(project.folder)}"


def container_for(project: Project, args: argparse.Namespace) -> Container:
    container = _container_in(project.folder, args)
    if args.workbench:
        return as_workbench(project, container)
    return replace(container, command=container.command or _SHELL)


def _run_as_it_is(image: str, args: argparse.Namespace) -> NoReturn:
    """As on a cluster: with the image's own code and user, whatever the folder holds."""
    if args.workbench or args.variant or args.project:
        raise UserError("--image names an image to run as it is. Leave out --workbench, --variant and --project.")
    container, engine = _container_in(Path("/workspace"), args), choose_engine(args.engine)
    container = replace(container, command=container.command or _SHELL, mounts_project=False)
    engine.pull(image)
    known = provenance_variables(commit_of_image(image), image)
    options = [*engine.own_options(), _PASSING_OUTPUT, *(f"--env={name}={value}" for name, value in known.items())]
    options += WITHOUT_GPUS if args.no_gpus else gpu_options(engine)
    launch(engine, container.arguments(image, options), container.secrets, {})


def run(args: argparse.Namespace) -> int:
    if named := named_image(args.image):
        _run_as_it_is(named, args)
    project = load_project(args.project or current_project(), variant=args.variant)
    container = container_for(project, args)
    engine = choose_engine(args.engine)
    if args.as_cluster:
        image, options = local_image(project, args.image, engine, with_its_code=True), engine.own_options()
        options.append(_PASSING_OUTPUT)
    else:
        state = state_folder(project, "run")
        mounts = shields(project.folder, container.volumes, state)
        image = local_image(project, args.image, engine)
        identity = identity_for(engine, project.folder)
        mounts += image.mounts + identity.account_mounts(state)
        options = engine.own_options() + identity.options + [mount.option for mount in mounts]
        options.append(_output_in_project(project, identity))
    known = provenance_variables(commit_of(project.folder), image.reference)
    options += [f"--env={name}={value}" for name, value in known.items()]
    options += WITHOUT_GPUS if args.no_gpus else gpu_options(engine)
    container.make_mount_points()
    if args.workbench:
        print(address_of(container))
    links = links_to_environments(project.folder) if container.mounts_project else {}
    launch(engine, container.arguments(image.name, options), container.secrets, links)
