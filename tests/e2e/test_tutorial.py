"""docs/guides/start.md, line by line: real uv, podman, registry and KubeRay."""

import pytest

from support.documented import blocks
from support.engines import podman_as_root
from support.kubernetes.shared_cluster import shared_cluster
from support.kubernetes.typing_user import type_line
from support.process import run
from support.projects import rayflake

pytestmark = [pytest.mark.slow, pytest.mark.kuberay]

PAGE = "docs/guides/start.md"


def test_from_an_empty_folder_to_a_trained_model(tmp_path, monkeypatch):
    start, locally, submit, look, again, fetch = blocks(PAGE, "sh")
    [script], [table] = blocks(PAGE, "python"), blocks(PAGE, "toml")
    project = tmp_path / "trainer"
    run("bash", "-ec", start, cwd=tmp_path)
    (project / "train.py").write_text(script)
    # The downloads need a route out, and Ray must have none.
    rayflake("fetch", project, timeout=3600)
    (tmp_path / "node").mkdir()

    with shared_cluster(tmp_path / "node") as node, podman_as_root(tmp_path, project) as laptop:

        def typed(lines, **options):
            return type_line(node, f"set -e; {lines}", project, **options).stdout

        assert "after 5 rounds, f(0.5) = 2." in typed(locally, prefix=laptop.prefix)
        with (project / "pyproject.toml").open("a") as file:
            file.write(f"\n{table}")
        monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
        assert "after 5 rounds, f(0.5) = 2." in typed(submit)
        shown = typed(look)
        assert "The job first succeeded." in shown
        assert "after 5 rounds" in shown
        assert "after 50 rounds, f(0.5) = 2.5" in typed(again)
        model = typed(fetch).splitlines()[-1]
        predict = f"import xgboost as x; print(x.Booster(model_file='{model}').predict(x.DMatrix([[0.5]]))[0])"
        predicted = typed(f'rayflake run -- python -c "{predict}"', prefix=laptop.prefix)
        assert float(predicted) == pytest.approx(2.5, abs=0.05)
