"""docs/guides/develop.md#use-notebooks under the real KubeRay, in a real browser."""

import json
import subprocess
from contextlib import contextmanager

import pytest
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By

from support.browser import chromium, in_network_of
from support.documented import blocks, commands
from support.kubernetes import kuberay
from support.kubernetes.shared_cluster import push_project
from support.kubernetes.typing_user import type_line
from support.nix import FIXTURES, copy_of

pytestmark = [pytest.mark.slow, pytest.mark.kuberay]

PAGE, ADDRESS = "docs/guides/develop.md#use-notebooks", "http://127.0.0.1:8888"
TRAIN = """
import socket, numpy, ray, ray.train
from ray.train.collective import broadcast_from_rank_zero
from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer
from ray.util.queue import Queue

ray.init()
results = Queue()

def fit():
    inputs, slope = numpy.linspace(-1, 1, 32), broadcast_from_rank_zero(0.0)
    for _ in range(100):
        slope -= 0.5 * ((slope * inputs - 3 * inputs) * inputs).mean()
    results.put(f"slope {slope:.2f} from {socket.gethostname()}")

DataParallelTrainer(fit, scaling_config=ray.train.ScalingConfig(num_workers=1)).fit()
print(results.get())
"""


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    folder = tmp_path_factory.mktemp("node")
    with kuberay.node_with_kuberay(folder) as node:
        # In place of a StorageClass's provisioner.
        (folder / "home").mkdir()
        (folder / "home").chmod(0o777)
        volume = {"capacity": {"storage": "20Gi"}, "accessModes": ["ReadWriteOnce"]}
        spec = volume | {"hostPath": {"path": str(folder / "home")}}
        node.apply_objects({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": "home"}, "spec": spec})
        yield node


@pytest.fixture(scope="module")
def project(node, tmp_path_factory):
    folder = copy_of(FIXTURES / "workbench", tmp_path_factory.mktemp("workbench") / "project")
    push_project(node, folder)
    return folder


@pytest.fixture(scope="module")
def token(node, project):
    *setting_up, _ = commands(PAGE, "")
    return [type_line(node, line, project).stdout for line in setting_up][-1].strip()


@contextmanager
def logged_in(node, token, profile):
    forward = [*commands(PAGE, "kubectl port-forward")[0].split(), f"--kubeconfig={node.kubeconfig}"]
    with in_network_of(node.pid), subprocess.Popen(forward, stdout=subprocess.PIPE) as tunnel:
        try:
            assert tunnel.stdout.readline().startswith(b"Forwarding")
            with chromium(profile) as window:
                window.get(f"{ADDRESS}/lab?reset")
                window.find_element(By.ID, "password_input").send_keys("guessed", Keys.ENTER)
                assert "Invalid credentials" in window.find_element(By.CSS_SELECTOR, ".message").text
                window.find_element(By.ID, "password_input").send_keys(token, Keys.ENTER)
                yield window
        finally:
            tunnel.kill()


def run_cell(node, window, number, code):
    editor = window.find_elements(By.CSS_SELECTOR, ".jp-CodeCell .cm-content")[-1]
    editor.click()
    # As pasted: the editor would indent typed lines again.
    window.execute_cdp_cmd("Input.insertText", {"text": code})
    ActionChains(window).key_down(Keys.SHIFT).send_keys(Keys.ENTER).key_up(Keys.SHIFT).perform()
    node.wait_for("the cell's end", lambda: f"[{number}]:" in text_of(window), timeout=600)


def text_of(window):
    return window.find_element(By.TAG_NAME, "body").text


def status_of(node, path):
    address = node.get("pod", "ada-0")["status"]["podIP"]
    return node.run("curl", "-so/dev/null", "-w%{http_code}", f"http://{address}:8888{path}").stdout


def restart(node):
    node.kubectl("delete", "pod", "ada-0")
    node.wait_for_success("kubectl", "wait", "--for=condition=Ready", "pod/ada-0")


def wait_until_joined(node):
    count = "import ray; ray.init(); assert ray.cluster_resources()['CPU']"
    joined = ["exec", "ada-0", "--", "env", "RAY_ADDRESS=dev-head-svc:6379", "python", "-c", count]
    node.wait_for("the workbench's node", lambda: node.kubectl(*joined, check=False).returncode == 0, timeout=600)


def test_a_notebook_trains_on_the_cluster_and_outlives_its_pod(node, token, tmp_path):
    wait_until_joined(node)
    with logged_in(node, token, tmp_path / "first") as window:
        window.find_element(By.CSS_SELECTOR, '.jp-LauncherCard[data-category="Notebook"]').click()
        node.wait_for("the kernel", lambda: "| Idle" in text_of(window))
        run_cell(node, window, 1, TRAIN)
        assert "slope 3.00 from dev-workers-worker-" in text_of(window)

        run_cell(node, window, 2, blocks(PAGE, "python")[0])
        window.switch_to.frame(window.find_element(By.CSS_SELECTOR, "iframe[id^=tensorboard]"))
        node.wait_for("TensorBoard", lambda: "TensorBoard" in text_of(window))
        window.switch_to.default_content()
        assert (status_of(node, "/proxy/6006/"), status_of(node, f"/proxy/6006/?token={token}")) == ("302", "200")

        ActionChains(window).key_down(Keys.CONTROL).send_keys("s").key_up(Keys.CONTROL).perform()
        window.find_element(By.CSS_SELECTOR, ".jp-Dialog .jp-mod-accept").click()
        node.wait_for("the save", lambda: "slope 3.00" in (node.folder / "home/Untitled.ipynb").read_text())

    restart(node)
    with logged_in(node, token, tmp_path / "second") as window:
        node.wait_for("the list of files", lambda: {"Launcher", "Untitled.ipynb"} <= set(text_of(window).split()))
        listed = window.find_element(By.XPATH, '//*[@class="jp-DirListing-itemText"][.="Untitled.ipynb"]')
        ActionChains(window).double_click(listed).perform()
        node.wait_for("the notebook", lambda: "slope 3.00 from dev-workers-worker-" in text_of(window))


def test_it_joins_a_cluster_that_was_made_again(node, project, token):
    node.kubectl("delete", "raycluster", "dev", "--cascade=foreground")
    type_line(node, commands(PAGE, "rayflake manifest raycluster")[0], project)
    wait_until_joined(node)
    assert node.get("pod", "ada-0")["status"]["containerStatuses"][0]["restartCount"] == 0


def test_no_configuration_opens_it_and_an_empty_token_stops_it(node, token):
    (node.folder / "home/.jupyter").mkdir(exist_ok=True)
    opened = {name: {"token": ""} for name in ("IdentityProvider", "PasswordIdentityProvider", "ServerApp")}
    (node.folder / "home/.jupyter/jupyter_server_config.json").write_text(json.dumps(opened))
    restart(node)
    assert (status_of(node, "/api/contents"), status_of(node, f"/api/contents?token={token}")) == ("403", "200")

    node.kubectl("patch", "secret", "ada-workbench", '--patch={"stringData": {"token": "\\n"}}')
    node.kubectl("delete", "pod", "ada-0")
    node.wait_for("the refusal", lambda: "JUPYTER_TOKEN is empty" in node.kubectl("logs", "ada-0", check=False).stdout)

    node.kubectl("delete", "statefulset", "ada", "--cascade=foreground")
    assert node.get("persistentvolumeclaim", "home-ada-0")["status"]["phase"] == "Bound"
