"""Writing a job's folder, and handing its script to Slurm."""

import json
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from rayflake.deploy.provenance import provenance_variables
from rayflake.deploy.slurm_values import RUNTIMES, Mount, plain_path
from rayflake.deploy.storage import is_bucket
from rayflake.jobs.console import say, warn
from rayflake.jobs.image import BuiltImage, image_for
from rayflake.jobs.ray_api import on_node
from rayflake.jobs.record import Place, Record
from rayflake.jobs.request import Request
from rayflake.jobs.slurm.code import store_code
from rayflake.jobs.slurm.commands import queue, require_slurm, slurm
from rayflake.jobs.slurm.folders import JobFolder, SharedFolder, StagedImage
from rayflake.jobs.slurm.script import ON_NODE, flags_of, home_of, script_of, warning_seconds
from rayflake.model.kinds import KINDS
from rayflake.supply_chain.release.commit import commit_of
from rayflake_core.errors import UserError

_MOUNT_POINTS = ("/.rayflake/job", "/.rayflake/node", "/.rayflake/code", "/var/tmp")


def _runtime_for(request: Request) -> str:
    if runtime := request.choices.get("runtime") or next(filter(shutil.which, RUNTIMES), None):
        return str(runtime)
    raise UserError(
        "neither apptainer nor enroot is on PATH. Load its module. If only the compute nodes have it, "
        f"set `runtime` in {request.choices.where}."
    )


def _kind_for(request: Request) -> str:
    wanted, choices = request.image, request.choices
    if wanted.flags.to:
        raise UserError("--to is for a registry, and a job under Slurm needs none. Leave it out.")
    if (kind := wanted.kind or choices.get("image", "eks")) not in KINDS:
        with choices.naming_the_table():
            raise UserError(f"--image {kind}: under Slurm, it names the kind to build. Use {' or '.join(KINDS)}.")
    return kind


def _built(request: Request, shared: SharedFolder, job: JobFolder) -> StagedImage:
    kind, runtime = _kind_for(request), _runtime_for(request)

    def stage(image: BuiltImage) -> StagedImage:
        base = image.base_as_one_file(shared.bases, "sif" if runtime == "apptainer" else "sqsh", _MOUNT_POINTS)
        code, installed = store_code(image.members("code"), shared.code, job.path / "root")
        return StagedImage(image.reference, kind, runtime, base.name, code, installed, image.variables)

    with image_for(request.image, kind, request) as build:
        return build.deliver(stage)


def _as_before(earlier: Record, request: Request, shared: SharedFolder, job: JobFolder) -> StagedImage:
    image = (before := shared.job(earlier.name)).image()
    if request.choices.get("runtime", image.runtime) != image.runtime:
        raise UserError(f"the image of {earlier.title} is kept for {image.runtime}. Leave out --runtime.")
    if not (shared.bases / image.base).exists():
        raise UserError(
            f"`rayflake clean` has freed the base of {earlier.title}. To make it again, submit any job from a "
            "checkout with the same locks and settings" + f", such as {earlier.commit}" * bool(earlier.commit) + "."
        )
    if image.installed:
        shutil.copytree(before.path / "root", job.path / "root")
    return image


def _check(request: Request) -> None:
    with request.choices.naming_the_table():
        for mount in request.choices.get("mount", ()):
            if not Path(mount.source).exists():
                warn(f"{mount.source} does not exist here. The job can start only if its nodes have it.")
        for name in (name for name in request.choices.get("pass-env", ()) if name not in os.environ):
            raise UserError(f"--pass-env {name}: this shell has no such variable. Export it first.")


def _mounts(request: Request, image: StagedImage, job: JobFolder) -> list[Mount]:
    mounts = [Mount(f"{job.path}/root{plain_path('the file', each)}", each, True) for each in image.installed]
    mounts += request.choices.get("mount", ())
    if not is_bucket(output := str(request.output)):
        Path(plain_path("--storage", output)).mkdir(parents=True, exist_ok=True)
        mounts.append(Mount(output, output))
    # A later mount would hide an earlier one that lies below it.
    return sorted(mounts, key=lambda mount: len(Path(mount.target).parts))


def _write(request: Request, record: Record, image: StagedImage, shared: SharedFolder) -> None:
    job, choices = shared.job(request.name), request.choices
    mounts, provenance = _mounts(request, image, job), provenance_variables(record.commit, image.reference)
    for_nodes = {
        "name": request.name,
        "code": image.code,
        "home": home_of(image),
        "has_efa": KINDS[image.kind]["efa"],
        "mount_points": {mount.target: not Path(mount.source).is_file() for mount in mounts},
        "variables": image.variables | provenance | choices.get("env", {}) | request.added_variables,
        "passed": choices.get("pass-env", ()),
        "runtime_env": request.runtime_env,
        # The rest is for clearing the nodes, and for the requeue.
        "seconds_to_stop": warning_seconds(choices) // 2,
    }
    (job.path / "node.json").write_text(json.dumps(for_nodes))
    # So that a later release changes nothing for a job in the queue.
    for program in (ON_NODE / "node.py", Path(on_node.__file__).with_name("as_the_job.py")):
        shutil.copyfile(program, job.path / program.name)
    (token := job.path / "token").touch(mode=0o600)
    token.write_text(secrets.token_hex(32))
    job.script.write_text(script_of(request.name, request.command, choices, image, shared, mounts))
    (job.path / "image.json").write_bytes(msgspec.json.encode(image))
    (job.path / "record.json").write_bytes(msgspec.json.encode(record))


@contextmanager
def staged(request: Request, place: Place) -> Iterator[tuple[JobFolder, Record]]:
    """If what is done with the folder fails, the name is free again."""
    shared, earlier = SharedFolder(Path(str(place.slurm))), request.earlier
    job = shared.job(request.name)
    _check(request)
    with shared.held():
        try:
            job.path.mkdir(mode=0o700)
        except FileExistsError:
            raise UserError(f"the name {request.name} is taken by {job.path}. Choose another --name.") from None
        try:
            image = _as_before(earlier, request, shared, job) if earlier else _built(request, shared, job)
            commit = earlier.commit if earlier else commit_of(request.project.folder)
            _write(request, record := request.record(place, image.reference, image.kind, commit), image, shared)
            yield job, record
        except BaseException:
            shutil.rmtree(job.path)
            if not (earlier or is_bucket(str(request.output))):
                with suppress(OSError):
                    Path(str(request.output)).rmdir()
            raise


def start_job(request: Request, place: Place) -> Record:
    require_slurm()
    with staged(request, place) as (job, record):
        # A variable such as SBATCH_PARTITION outranks the script's lines, and only the command line outranks that.
        flags = flags_of(request.choices, request.name, job.path)
        try:
            number = slurm("sbatch", "--parsable", *flags, job.script).strip().partition(";")[0]
        except BaseException as error:
            # Slurm may have the job all the same, and the next of this name would share its folder.
            with suppress(UserError):
                if (queued := queue(request.name).get(job.path)) and not queued.has_ended:
                    slurm("scancel", queued.id)
            if not isinstance(error, UserError):
                raise
            raise UserError(
                f"{error}\n`sinfo -Nl` shows the nodes. {request.choices.where} has the settings."
            ) from None
    (job.path / "submitted").touch()
    say(f"Slurm knows it as job {number}.")
    return record
