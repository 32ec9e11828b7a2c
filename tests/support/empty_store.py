"""Building as a new CI runner does, and reading which steps that took."""

import shutil


def steps_in(messages):
    return {line.partition("] ")[2] for line in messages.splitlines() if line.startswith("[")}


def layers_built(messages):
    return {step.removeprefix("layer-") for step in steps_in(messages) if step.startswith("layer-")}


def with_empty_store(cli, folder, script, cwd):
    """Runs on what is, to Nix, a new machine. Returns the result, and the bytes of the files that it downloaded."""
    (folder / "nix").mkdir(parents=True)
    variables = {"SCRIPT": script, "XDG_STATE_HOME": str(folder), "XDG_CACHE_HOME": str(folder)}
    result = cli.shell(f"unshare --mount bash -ec 'mount --bind {folder}/nix /nix; eval \"$SCRIPT\"'", cwd, variables)
    files = [file for file in (folder / "nix/store").iterdir() if file.suffix in (".conda", ".whl", ".bz2", ".gz")]
    sizes = {file.name.partition("-")[2]: file.stat().st_size for file in files}
    shutil.rmtree(folder)
    return result, sizes
