"""Building as a new CI runner does, and reading which steps that took."""

import re
import shutil


def steps_in(messages):
    """Nix's."""
    return {line.partition("] ")[2] for line in messages.splitlines() if line.startswith("[")}


def layers_built(messages):
    return set(re.findall(r"(?m)^(?:Making|\[\d+/\d+\]) layer-(\S+)$", messages))


def downloads_in(messages):
    return set(re.findall(r"(?m)^Downloading (\S+)$", messages))


def with_empty_store(cli, folder, script, cwd):
    """Runs on what is, to Nix and to rayflake, a new machine. Returns the result, and the files that it downloaded."""
    (folder / "nix/store").mkdir(parents=True)
    variables = {"SCRIPT": script, "XDG_STATE_HOME": str(folder), "XDG_CACHE_HOME": str(folder)}
    result = cli.shell(f"unshare --mount bash -ec 'mount --bind {folder}/nix /nix; eval \"$SCRIPT\"'", cwd, variables)
    files = [file for file in (folder / "nix/store").iterdir() if file.suffix in (".conda", ".whl", ".bz2", ".gz")]
    shutil.rmtree(folder)
    return result, {file.name.partition("-")[2] for file in files} | downloads_in(result.stderr)
