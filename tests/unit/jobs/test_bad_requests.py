"""Mistakes on the command line, which need no cluster to be seen."""

import pytest

from rayflake.cli import main
from rayflake.deploy.values import dashboard_url
from rayflake_core.errors import UserError
from support.projects import small_project


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["submit"], "rayflake submit -- python train.py"),
        (["submit", "--", ""], "there is no command"),
        (["submit", "--", " ", "train.py"], "there is no command"),
        (["submit", "--", "echo", "caf\udce9"], "Use UTF-8"),
        (["submit", "--address=head:8265", "--env-from-secret=hub", "--", "true"], "Pass --cluster"),
        (["cluster", "up", "Dev"], "the name 'Dev' is not valid"),
        (["run", "--image=example.com/a:1", "--workbench"], "Leave out --workbench"),
        (["submit", "--entrypoint= "], "--entrypoint is empty"),
        (["submit", "--image=example.com/a:1", "--sign-layers=key", "--", "true"], "no layer is reused or signed"),
        (["submit", "--entrypoint=true", "--", "true"], "Leave one out"),
        (["submit", "--to=oci:folder", "--", "true"], "docker://REGISTRY/NAME"),
        (["submit", "--to=docker://example.com/a", "--image=example.com/a:1", "--", "true"], "nothing to push"),
        (["submit", "--name=Not_Valid", "--", "true"], "--name"),
        (["submit", "--address=ray://head:10001", "--", "true"], "Ray's dashboard"),
        (["submit", "--address=http://me:s3cret@head", "--", "true"], "RAY_AUTH_TOKEN"),
        (["submit", "--address=head:8265", "--gpus=1", "--", "true"], "--gpus is for a job with a cluster of its own"),
        (["submit", "--", "true"], "kubectl must be on PATH"),
        (["status", "../other"], "not the name of a job"),
    ],
)
def test_it_names_the_cause_and_the_fix(arguments, words, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(small_project(tmp_path / "project"))
    monkeypatch.setenv("PATH", str(tmp_path))
    assert main(arguments) == 1
    error = capsys.readouterr().err
    assert words in error
    assert "s3cret" not in error


@pytest.mark.parametrize("address", ["http://:s3cret@head", "head:8265/?token=s3cret", "http://head:8265/#/overview"])
def test_an_address_ends_with_its_path_and_holds_no_secret(address):
    with pytest.raises(UserError, match="is not valid") as refusal:
        dashboard_url(address)
    assert "s3cret" not in str(refusal.value)
