"""What a training cluster finds around it: S3 (MinIO stands in for it) and Prometheus."""

import json
import re
import secrets
from xml.etree import ElementTree

import yaml

from support.kubernetes.node import ADDRESS


class S3:
    BUCKET = "checkpoints"
    URL = f"http://{ADDRESS}:9000"

    def __init__(self, node):
        self._node = node
        self._user, self._password = "rayflake", secrets.token_hex(16)
        settings = {
            "MINIO_ROOT_USER": self._user,
            "MINIO_ROOT_PASSWORD": self._password,
            "MINIO_BROWSER": "off",
            "MINIO_UPDATE": "off",
        }
        node.spawn("minio", "minio", "server", f"--address={ADDRESS}:9000", node.folder / "minio", environment=settings)
        node.wait_for("a bucket", lambda: self._request("", "--request", "PUT", check=False).returncode == 0)

    @property
    def client_environment(self):
        return {
            "AWS_ACCESS_KEY_ID": self._user,
            "AWS_SECRET_ACCESS_KEY": self._password,
            "AWS_ENDPOINT_URL": self.URL,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def files(self):
        return [key.text for key in ElementTree.fromstring(self._request("").stdout).iterfind("{*}Contents/{*}Key")]

    def _request(self, path, *options, check=True):
        return self._node.run(
            *("curl", "--silent", "--fail-with-body", "--aws-sigv4", "aws:amz:us-east-1:s3"),
            *("--user", f"{self._user}:{self._password}", "--header", "x-amz-content-sha256: UNSIGNED-PAYLOAD"),
            *(*options, f"{self.URL}/{self.BUCKET}{path}"),
            check=check,
        )


class Prometheus:
    def __init__(self, node, pod_monitor):
        self._node = node
        config = node.folder / "prometheus.yaml"
        config.write_text(yaml.safe_dump({"scrape_configs": [_scrape_config(pod_monitor["spec"], node.kubeconfig)]}))
        node.spawn(
            *("prometheus", "prometheus", f"--config.file={config}", "--web.listen-address=127.0.0.1:9090"),
            f"--storage.tsdb.path={node.folder / 'prometheus'}",
        )

    def query(self, expression):
        """The labels and the value of each series."""
        reply = self._node.run(
            *("curl", "--silent", "--fail-with-body", "--data-urlencode", f"query={expression}"),
            "http://127.0.0.1:9090/api/v1/query",
        )
        return [(series["metric"], float(series["value"][1])) for series in json.loads(reply.stdout)["data"]["result"]]


def _scrape_config(monitor, kubeconfig):
    """A stand-in for the Prometheus operator, which turns a PodMonitor into rules like these."""

    def plain(label):
        return re.sub(r"\W", "_", label)

    def source(name):
        return {"source_labels": [f"__meta_kubernetes_pod_{plain(name)}"]}

    [endpoint] = monitor["podMetricsEndpoints"]
    wanted = {f"label_{label}": value for label, value in monitor["selector"]["matchLabels"].items()}
    wanted["container_port_name"] = endpoint["port"]
    return {
        "job_name": "ray",
        "scrape_interval": "5s",
        "kubernetes_sd_configs": [{"role": "pod", "kubeconfig_file": str(kubeconfig)}],
        "relabel_configs": [
            *(source(name) | {"action": "keep", "regex": value} for name, value in wanted.items()),
            *(source(f"label_{label}") | {"target_label": plain(label)} for label in monitor["podTargetLabels"]),
            source("name") | {"target_label": "pod"},
        ],
    }
