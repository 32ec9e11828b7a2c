"""Running images in podman, with no route out."""

from contextlib import contextmanager

from support.process import run

# Without CAP_SYS_RESOURCE, podman cannot raise these to its own defaults.
RUN_OPTIONS = (
    "--ulimit=nofile=20000:20000",
    "--ulimit=nproc=4096:4096",
    "--env=AWS_EC2_METADATA_DISABLED=true",
)
# crun refuses a machine with both cgroup versions.
PODMAN = ("podman", "--runtime=runc")


def podman(*arguments, **options):
    return run(*PODMAN, *arguments, **options)


def run_in(image, *command, options=(), **run_options):
    return podman("run", "--rm", "--network=none", *RUN_OPTIONS, *options, image, *command, **run_options)


def load(oci, reference):
    """Puts an OCI layout into podman. Layers that it already has are not unpacked again."""
    run("skopeo", "--insecure-policy", "copy", f"oci:{oci}", f"containers-storage:{reference}")
    return reference


@contextmanager
def loaded(oci, reference):
    """Removes the image afterwards: podman shares no layer above the first one that differs."""
    load(oci, reference)
    try:
        yield reference
    finally:
        podman("rmi", reference)
