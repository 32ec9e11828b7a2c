#!/usr/bin/python
"""Starts JupyterLab in the current folder, behind the token in JUPYTER_TOKEN."""

import argparse
import os
import subprocess
import sys
import threading
import time

from jupyterlab.labapp import LabApp

RETRY_S = 5


def stay_joined(address: str) -> None:
    """As a node that takes no work. Ray advises against Ray Client, the other way in, for Train and Tune."""
    command = ["ray", "start", f"--address={address}", "--num-cpus=0", "--num-gpus=0", "--block"]
    while True:
        subprocess.run(command, stdin=subprocess.DEVNULL)
        time.sleep(RETRY_S)


def main() -> None:
    parser = argparse.ArgumentParser(prog="rayflake-workbench", description=__doc__)
    parser.add_argument("--join", metavar="HOST:PORT", help="the head of the Ray cluster that notebooks use")
    address = parser.parse_args().join
    # A Secret that was made from a file ends in a line break.
    token = os.environ.get("JUPYTER_TOKEN", "").strip()
    if not token:
        sys.exit("rayflake-workbench: JUPYTER_TOKEN is empty, and anyone could run code here. Set it to a random text.")
    os.environ["TENSORBOARD_PROXY_URL"] = "/proxy/%PORT%/"
    if address:
        os.environ["RAY_ADDRESS"] = address
        threading.Thread(target=stay_joined, args=[address], daemon=True).start()
    # Arguments beat any configuration in the home folder. These are not the process's own, so `ps` shows no token.
    LabApp.launch_instance(
        [
            *("--ip=0.0.0.0", "--port=8888", "--ServerApp.port_retries=0", "--no-browser", "--allow-root"),
            # By the class's own name: a setting for it would beat one for its base class.
            "--ServerApp.identity_provider_class=jupyter_server.auth.identity.PasswordIdentityProvider",
            f"--PasswordIdentityProvider.token={token}",
            # The server asks the internet for nothing: an extension comes from the project's lock.
            "--LabApp.extension_manager=readonly",
            "--LabApp.news_url=None",
            "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        ]
    )


if __name__ == "__main__":
    main()
