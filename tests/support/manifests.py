"""`rayflake manifest`, called as a user calls it."""

import contextlib
import io

import yaml

from rayflake.cli import main


def manifest_text(*arguments):
    with contextlib.redirect_stdout(io.StringIO()) as output:
        assert main(["manifest", *map(str, arguments)]) == 0
    return output.getvalue()


def manifest_object(kind, *options):
    """The first of the file's objects."""
    return next(yaml.safe_load_all(manifest_text(kind, "--image=trainer:1-efa", *options)))


def job_pods(*options):
    """The pod templates of a RayJob: `head`, `submitter`, and each group's."""
    job = manifest_object("rayjob", *options)["spec"]
    cluster = job["rayClusterSpec"]
    groups = {group["groupName"]: group["template"] for group in cluster["workerGroupSpecs"]}
    return {"head": cluster["headGroupSpec"]["template"], "submitter": job["submitterPodTemplate"], **groups}


def refusal(*arguments):
    with contextlib.redirect_stdout(io.StringIO()) as output, contextlib.redirect_stderr(io.StringIO()) as error:
        assert main(["manifest", *map(str, arguments)]) == 1
    assert output.getvalue() == ""
    return error.getvalue()
