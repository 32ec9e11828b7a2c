"""A generated RayCluster or RayJob on the node, as its user sees it."""

import base64
import json

import yaml

from support.manifests import manifest_text


class Deployment:
    def __init__(self, node, kind, name, *options):
        """Apply what `rayflake manifest` prints, unedited."""
        self.node, self.kind, self.name = node, kind, name
        self.text = manifest_text(kind, "--name", name, *options)
        self.namespace = next(yaml.safe_load_all(self.text))["metadata"].get("namespace", "default")
        node.apply(self.text)

    def kubectl(self, *arguments, **options):
        return self.node.kubectl(f"--namespace={self.namespace}", *arguments, **options)

    def get(self, *arguments):
        return self.node.get(f"--namespace={self.namespace}", *arguments)

    def finish(self):
        """Wait until the RayJob has ended, and return its log."""
        ends = ("Complete", "Failed")
        self.node.wait_for("the RayJob's end", lambda: self.status().get("jobDeploymentStatus") in ends, timeout=900)
        logs = self.kubectl("logs", f"job/{self.name}", check=False)
        return logs.stdout + logs.stderr

    def delete(self):
        self.kubectl("delete", "--ignore-not-found", self.kind, self.name)
        # A pod that is ending already would keep all of its grace period.
        self.kubectl(
            "delete", "pods", "--force", "--grace-period=0", f"--selector=app.kubernetes.io/instance={self.name}"
        )

    def document(self, kind):
        [document] = (each for each in yaml.safe_load_all(self.text) if each["kind"] == kind)
        return document

    def status(self):
        return self.get(self.kind, self.name).get("status", {})

    def pods(self, role):
        selector = f"--selector=app.kubernetes.io/instance={self.name},ray.io/node-type={role}"
        return [pod for pod in self.get("pods", selector)["items"] if "deletionTimestamp" not in pod["metadata"]]

    def ready_pods(self, role):
        """The address of each, by name."""
        return {
            pod["metadata"]["name"]: pod["status"]["podIP"]
            for pod in self.pods(role)
            if any(each["type"] == "Ready" and each["status"] == "True" for each in pod["status"].get("conditions", []))
        }

    def wait_until_ready(self, workers):
        self.node.wait_for(
            f"the pods of {self.name}",
            lambda: self.ready_pods("head") and len(self.ready_pods("worker")) >= workers,
            timeout=600,
        )
        [head] = self.pods("head")
        self.head, self._address = head["metadata"]["name"], head["status"]["podIP"]
        secret = self.get("secret", head["metadata"]["labels"]["ray.io/cluster"])
        self.token = base64.b64decode(secret["data"]["auth_token"]).decode()

    def on_head(self, *command, **options):
        return self.kubectl("exec", self.head, "--container=ray-head", "--", *command, **options)

    def request(self, path, token, body=None, port=8265):
        """The status and the text of the head's answer."""
        options = ["--header", f"Authorization: Bearer {token}"] if token else []
        options += ["--json", json.dumps(body)] if body else []
        reply = self.node.run(
            "curl", "--silent", "--write-out", "%{http_code}", *options, f"http://{self._address}:{port}{path}"
        ).stdout
        return int(reply[-3:]), reply[:-3]

    def submit(self, command):
        return Job(self, self.ask("/api/jobs/", {"entrypoint": command})["submission_id"])

    def ask(self, path, body=None):
        status, text = self.request(path, self.token, body)
        assert status == 200, text
        return json.loads(text)


class Job:
    def __init__(self, deployment, submission_id):
        self._deployment, self._path = deployment, f"/api/jobs/{submission_id}"

    def log(self):
        return self._deployment.ask(f"{self._path}/logs")["logs"]

    def state(self):
        return self._deployment.ask(self._path)["status"]

    def wait_for_log(self, what, find):
        """Return the first true result of `find(log)`, which must come while the job runs."""

        def look():
            state, log = self.state(), self.log()
            assert state in ("PENDING", "RUNNING"), f"the job was {state} before {what}:\n{log}"
            return find(log)

        return self._deployment.node.wait_for(what, look, timeout=600)

    def finish(self):
        """Wait until the job has succeeded, and return its log."""
        self._deployment.node.wait_for("the job's end", lambda: self.state() not in ("PENDING", "RUNNING"), timeout=900)
        log = self.log()
        assert self.state() == "SUCCEEDED", log
        return log
