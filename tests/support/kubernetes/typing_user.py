"""Someone who types the docs' commands at the node."""

import os
import sys

from support.kubernetes.node import REGISTRY
from support.process import run

_RAYFLAKE = f'rayflake() {{ {sys.executable} -m rayflake "$@"; }}'


def type_line(node, line, folder, *, prefix=None, **options):
    """In the node's network, unless `prefix` leads elsewhere. The docs' registry stands for the node's."""
    script = f"set -o pipefail; {_RAYFLAKE}; {line.replace('registry.example.com', REGISTRY)}"
    variables = os.environ | {"KUBECONFIG": str(node.kubeconfig)}
    enter = node.network if prefix is None else prefix
    return run(*enter, "bash", "-c", script, cwd=folder, env=variables, timeout=1800, **options)
