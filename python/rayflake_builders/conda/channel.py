"""The address of conda-forge: py-rattler's default, or the user's mirror."""

import os

import rattler


def channel_url() -> str:
    mirror = os.environ.get("CONDA_CHANNEL_ALIAS")
    if mirror:
        return f"{mirror.rstrip('/')}/conda-forge/"
    return str(rattler.Channel("conda-forge").base_url)
