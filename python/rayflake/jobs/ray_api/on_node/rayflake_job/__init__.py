"""Makes a process of a job on a cluster that is up see what it would in the project's image.

An image has this package as `rayflake_job`, and every Python there calls `enter` before any other .pth file. So
neither `python -I` nor a runtime_env of a library's own gets past it.
"""

# Each import costs every start of Python, so the others are made where they are needed.
import os
import sys

# What the job consists of, as JSON in hex. Ray hands a job's variables down to all of its tasks.
JOB_VARIABLE = "RAYFLAKE_SHIPPED_JOB"
LITERAL_VARIABLES = "RAYFLAKE_LITERAL_VARIABLES"
LIBRARY = "rayflake-redirect.so"
WORKSPACE = "/workspace"
# Ray starts a worker through a Python of the image, which gets the worker's runtime_env as this argument.
CONTEXT_FLAG = "--serialized-runtime-env-context"


def enter() -> None:
    _enter_shipped_job()
    try:
        from rayflake_node.in_job import install
    except ImportError:
        # The project has brought an older rayflake of its own.
        return
    install()


def _enter_shipped_job() -> None:
    preloaded = os.environ.get("LD_PRELOAD", "").replace(" ", ":").split(":")
    library = next((each for each in preloaded if each.endswith(f"/{LIBRARY}")), None)
    context = next((word for word in sys.orig_argv if word.startswith(CONTEXT_FLAG) and JOB_VARIABLE in word), "")
    if not (library or context or JOB_VARIABLE in os.environ):
        return
    try:
        if library:
            from .paths import arrange

            arrange(library.rpartition("/")[0])
        else:
            from .start import start_again_in_job

            start_again_in_job(context)
    # Python would go on after an error in a .pth file, with the cluster's own code.
    except Exception as error:
        print(f"rayflake: the job can't run on {os.uname().nodename}: {error}", file=sys.stderr, flush=True)
        os._exit(1)
