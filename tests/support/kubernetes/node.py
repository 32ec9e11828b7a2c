"""The node: a control plane, kubelet, containerd, Service DNS and a registry."""

import hashlib
import io
import json
import os
import shutil
import string
import tarfile
from contextlib import contextmanager
from pathlib import Path

import yaml

from support.isolation import Isolation

CONFIG = Path(__file__).parent / "config"
NAME = "node"
ADDRESS = "10.77.0.1"
POD_NETWORK = "10.78.0.0/24"
SERVICE_NETWORK = "10.79.0.0/24"
REGISTRY = "127.0.0.1:5000"


class Node(Isolation):
    def __init__(self, folder, image_store):
        """`image_store` holds the registry's and containerd's images, and may be left from an earlier run."""
        super().__init__(folder)
        self.image_store = image_store
        self.kubeconfig = folder / "kubernetes" / "super-admin.conf"
        self.environment["KUBECONFIG"] = str(self.kubeconfig)

    def start(self):
        super().start()
        self._write_config()
        self._start_network()
        self.spawn("containerd", "containerd", "--config", self.folder / "containerd.toml")
        self.spawn("registry", "docker-registry", "serve", self.folder / "registry.yaml")
        self._start_control_plane()
        self.wait_for_success("curl", "--fail", f"http://{REGISTRY}/v2/")
        self._push_pause_image()
        self._start_kubelet()
        self.wait_for_success("kubectl", "wait", "--for=condition=Ready", f"node/{NAME}")
        self.wait_for_success("kubectl", "get", "serviceaccount", "default", "--namespace=kube-system")
        self.apply((CONFIG / "overcommit.yaml").read_text())

    @property
    def pid(self):
        return self._init

    @property
    def network(self):
        """Put before a command, this runs it as the host's user in the node's network, where the registry is."""
        return "nsenter", "--net", f"--target={self._init}"

    def add_namespace(self, name):
        """One that enforces the restricted Pod Security level."""
        labels = {"pod-security.kubernetes.io/enforce": "restricted"}
        self.apply_objects({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}})
        self.wait_for_success("kubectl", "get", "serviceaccount", "default", f"--namespace={name}")

    def add_claim(self, name, namespace="default"):
        """A bound claim that any pod can write to. Returns its folder."""
        folder = self.folder / "data" / namespace / name
        folder.mkdir(parents=True)
        folder.chmod(0o777)
        size, access = {"storage": "1Gi"}, {"accessModes": ["ReadWriteMany"], "storageClassName": ""}
        volume = access | {"capacity": size, "hostPath": {"path": str(folder)}}
        claim = access | {"resources": {"requests": size}, "volumeName": f"{namespace}-{name}"}
        own = {"name": name, "namespace": namespace}
        self.apply_objects(
            {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": claim["volumeName"]}, "spec": volume},
            {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": own, "spec": claim},
        )
        return folder

    def kubectl(self, *arguments, **options):
        return self.run("kubectl", *arguments, **options)

    def get(self, *arguments):
        return json.loads(self.kubectl("get", "--output=json", *arguments).stdout)

    def apply(self, text, *arguments, **options):
        return self.kubectl("apply", "--validate=strict", "--filename=-", *arguments, input=text, **options)

    def apply_objects(self, *objects):
        self.apply(yaml.safe_dump_all(objects))

    def push(self, source, name):
        """Copy a skopeo source to the registry, and return the reference that pods use."""
        digest = self.folder / "digest"
        self.run(
            *("skopeo", "--insecure-policy", "copy", "--dest-tls-verify=false", f"--digestfile={digest}"),
            *(source, f"docker://{REGISTRY}/{name}"),
            timeout=1800,
        )
        return f"{REGISTRY}/{name}@{digest.read_text()}"

    def pull(self, reference):
        """Have kubelet pull and unpack an image now, by running a pod of it."""
        self.kubectl("run", "pull", "--namespace=kube-system", "--restart=Never", f"--image={reference}", "--", "true")
        self.wait_for(
            f"a pod of {reference}",
            lambda: self.get("pod", "pull", "--namespace=kube-system")["status"]["phase"] == "Succeeded",
            timeout=1800,
        )

    def _write_config(self):
        names = {
            "folder": self.folder,
            "image_store": self.image_store,
            "name": NAME,
            "address": ADDRESS,
            "pod_network": POD_NETWORK,
            "service_network": SERVICE_NETWORK,
            "registry": REGISTRY,
            "version": self.run("kubeadm", "version", "--output=short").stdout.strip(),
        }
        for template in CONFIG.iterdir():
            (self.folder / template.name).write_text(string.Template(template.read_text()).substitute(names))

    def _start_network(self):
        self.run("hostname", NAME)
        # An empty bridge holds the address, because not every kernel has dummy interfaces.
        self.run("ip", "link", "add", "node0", "up", "type", "bridge")
        self.run("ip", "address", "add", f"{ADDRESS}/24", "dev", "node0")
        self.run("ip", "route", "add", SERVICE_NETWORK, "dev", "node0")
        self.overlay_file("/etc/hosts", f"127.0.0.1 localhost\n{ADDRESS} {NAME}\n")
        self.overlay_file("/etc/resolv.conf", f"nameserver {ADDRESS}\n")

    def _start_control_plane(self):
        home = self.kubeconfig.parent
        pki = home / "pki"
        self.spawn("etcd", "etcd", "--unsafe-no-fsync", f"--data-dir={self.folder / 'etcd'}")
        settings = f"--config={self.folder / 'kubeadm.yaml'}"
        self.run("kubeadm", "init", "phase", "certs", "all", settings)
        self.run("kubeadm", "init", "phase", "kubeconfig", "all", settings, f"--kubeconfig-dir={home}")
        self._component(
            "kube-apiserver",
            advertise_address=ADDRESS,
            authorization_mode="Node,RBAC",
            client_ca_file=pki / "ca.crt",
            etcd_servers="http://localhost:2379",
            feature_gates="MutatingAdmissionPolicy=true",
            kubelet_client_certificate=pki / "apiserver-kubelet-client.crt",
            kubelet_client_key=pki / "apiserver-kubelet-client.key",
            runtime_config="admissionregistration.k8s.io/v1beta1=true",
            service_account_issuer="https://kubernetes.default.svc",
            service_account_key_file=pki / "sa.pub",
            service_account_signing_key_file=pki / "sa.key",
            service_cluster_ip_range=SERVICE_NETWORK,
            tls_cert_file=pki / "apiserver.crt",
            tls_private_key_file=pki / "apiserver.key",
        )
        self.wait_for_success("kubectl", "get", "--raw=/readyz")
        self.kubectl(
            *("create", "clusterrolebinding", "logs-and-exec"),
            *("--clusterrole=system:kubelet-api-admin", "--user=kube-apiserver-kubelet-client"),
        )
        alone = {"kubeconfig": self.kubeconfig, "leader_elect": "false", "secure_port": 0}
        self._component("kube-scheduler", **alone)
        self._component(
            "kube-controller-manager",
            **alone,
            flex_volume_plugin_dir="/var/lib/volume-plugins",
            root_ca_file=pki / "ca.crt",
            service_account_private_key_file=pki / "sa.key",
        )

    def _start_kubelet(self):
        self._component(
            "kubelet",
            config=self.folder / "kubelet.yaml",
            kubeconfig=self.kubeconfig.with_name("kubelet.conf"),
            node_ip=ADDRESS,
        )
        # Each zero leaves a setting of the whole kernel as it is.
        self._component(
            "kube-proxy",
            cluster_cidr=POD_NETWORK,
            conntrack_max_per_core=0,
            conntrack_tcp_timeout_close_wait=0,
            conntrack_tcp_timeout_established=0,
            kubeconfig=self.kubeconfig,
            oom_score_adj=0,
        )
        self._component("coredns", conf=self.folder / "Corefile")

    def _component(self, program, **flags):
        self.spawn(program, program, *(f"--{name.replace('_', '-')}={value}" for name, value in flags.items()))

    def _push_pause_image(self):
        """Kubernetes' own can't be pulled here. `catatonit -P` is a static program that does the same."""
        layer = _tar({"pause": Path(shutil.which("catatonit", path=self.environment["PATH"])).read_bytes()})
        config = {
            "architecture": "amd64",
            "os": "linux",
            "config": {"Entrypoint": ["/pause", "-P"]},
            "rootfs": {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"]},
        }
        index = [{"Config": "config.json", "Layers": ["layer.tar"]}]
        files = {
            "layer.tar": layer,
            "config.json": json.dumps(config).encode(),
            "manifest.json": json.dumps(index).encode(),
        }
        archive = self.folder / "pause.tar"
        archive.write_bytes(_tar(files))
        self.push(f"docker-archive:{archive}", "pause")


@contextmanager
def running_node(folder):
    node = Node(folder, Path(os.environ.get("RAYFLAKE_E2E_IMAGE_STORE", folder / "images")))
    try:
        node.start()
        node.add_namespace("default")
        yield node
    finally:
        node.stop()
        # Gigabytes go; the logs stay, for whoever looks into a failure.
        for name in ("images", "data", "etcd", "minio"):
            shutil.rmtree(folder / name, ignore_errors=True)


def _tar(files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size, member.mode = len(content), 0o755
            archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()
