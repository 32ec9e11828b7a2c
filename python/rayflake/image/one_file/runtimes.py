"""The files from which Apptainer and enroot take what a container engine takes from an image's configuration."""

import json
import re
import shlex
from collections.abc import Mapping
from typing import Any, Literal

from rayflake_core.layers.tar import Entry

Kind = Literal["sif", "sqsh"]
# The `config` of an image's configuration.
Settings = Mapping[str, Any]

DIGEST_LABEL = "org.opencontainers.image.base.digest"
_APPTAINER = "/.singularity.d"
_RUNSCRIPT, _LABELS, _VARIABLES = (f"{_APPTAINER}/{name}" for name in ("runscript", "labels.json", "env/10-image.sh"))
# enroot's file has a variable a line. It fills in ${NAME} from the host, strips quotes, and drops its own names.
_CHANGED_BY_ENROOT = re.compile(r"""\n|\$\{\w+\}|^\w+=["'].*["']\s*$|^ENROOT_""")
# Without these, the host's own can't be bound in where there is no overlay.
MOUNT_POINTS = dict.fromkeys(("/etc/hosts", "/etc/resolv.conf", "/etc/hostname", "/etc/machine-id"), Entry(b"", 0o644))


def _variables(settings: Settings) -> dict[str, str]:
    """Both runtimes may bring the host's variables and home folder, whose packages would shadow the image's."""
    own = dict(entry.split("=", 1) for entry in settings["Env"])
    return {"PYTHONHOME": "", "PYTHONPATH": "", "PYTHONUSERBASE": f"{own.get('HOME', '/home/ray')}/.local"} | own


def _exports(variables: Mapping[str, str]) -> str:
    """What the runtime or the user has set by then stays."""
    return "".join(
        f'[ "${{{name}+set}}" ] || ' * (name != "PATH") + f"export {name}={shlex.quote(value)}\n"
        for name, value in variables.items()
    )


def _start(settings: Settings) -> str:
    """As under Docker, arguments take the place of the command, and follow the entrypoint."""
    entrypoint, command = settings.get("Entrypoint") or [], settings.get("Cmd") or []
    usual = shlex.join(command if command or entrypoint else ["/bin/sh"])
    return f'[ $# -gt 0 ] || set -- {usual}\n{shlex.join(["exec", *entrypoint])} "$@"\n'


def _labels(settings: Settings, digest: str | None) -> dict[str, str]:
    return {**settings.get("Labels", {}), **({DIGEST_LABEL: digest} if digest else {})}


def _for_apptainer(settings: Settings, digest: str | None) -> dict[str, Entry]:
    libraries = f'export LD_LIBRARY_PATH="${{LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}}{_APPTAINER}/libs"\n'
    return {
        _RUNSCRIPT: Entry(f"#!/bin/sh\n{_start(settings)}".encode()),
        _LABELS: Entry(json.dumps(_labels(settings, digest), indent=1).encode(), 0o644),
        _VARIABLES: Entry(_exports(_variables(settings)).encode()),
        # `--nv` binds the driver's libraries here.
        f"{_APPTAINER}/libs": Entry(),
        # Apptainer sets the variables of `--env` after the file of this name, and not at all without it.
        f"{_APPTAINER}/env/99-base.sh": Entry(libraries.encode()),
    }


def _for_enroot(settings: Settings, digest: str | None) -> dict[str, Entry]:
    variables = _variables(settings)
    awkward = {name: value for name, value in variables.items() if _CHANGED_BY_ENROOT.search(f"{name}={value}")}
    plain = "".join(f"{name}={value}\n" for name, value in variables.items() if name not in awkward)
    script = [
        f"# enroot-provenance: {digest}\n" if digest else "",
        _exports(awkward),
        f"cd {shlex.quote(settings.get('WorkingDir', '/'))} || exit\nunset OLDPWD\n",
        # Pyxis skips the entrypoint by writing an `exec` into this file.
        "[ ! -s /etc/rc.local ] || . /etc/rc.local\n",
        _start(settings),
    ]
    texts = {"/etc/environment": plain, "/etc/rc": "".join(script), "/etc/rc.local": "", "/etc/fstab": ""}
    return {path: Entry(text.encode(), 0o644) for path, text in texts.items()}


def runtime_files(kind: Kind, settings: Settings, digest: str | None) -> dict[str, Entry]:
    return _for_apptainer(settings, digest) if kind == "sif" else _for_enroot(settings, digest)


def sif_documents(settings: Settings, digest: str | None) -> dict[str, bytes]:
    """By their names in a SIF. With these, `apptainer inspect` need not start a container."""
    files = _for_apptainer(settings, digest)
    texts = {path: source.decode() for path, (source, _, _) in files.items() if isinstance(source, bytes)}
    attributes = {
        "environment": {_VARIABLES: texts[_VARIABLES]},
        "labels": _labels(settings, digest),
        "runscript": texts[_RUNSCRIPT],
    }
    documents = {
        "inspect-metadata.json": {"data": {"attributes": attributes}, "type": "container"},
        "oci-config.json": settings,
    }
    return {name: json.dumps(document, sort_keys=True).encode() for name, document in documents.items()}
