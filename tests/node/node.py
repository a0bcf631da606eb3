"""A cluster with one real Node: an emulated Debian guest that runs containerd and a kubelet.

A kubelet sets kernel parameters, so it never runs on the machine of the tests. QEMU's user
network shows the guest our loopback as HOST.
"""

import json
import shutil

import yaml

from tests.compose.stand_ins import run
from tests.support import debian_guest
from tests.support.servers import ControlPlane
from wakeline.errors import SetupError
from wakeline.localstack import binaries, certificates
from wakeline.localstack.child import Child
from wakeline.localstack.servers import kubeconfig

HOST = "10.0.2.2"
API_SERVICE = "192.0.2.1"
NAME = "localhost"
"""The API server reaches the kubelet by the Node's name, through a forwarded port."""
PAUSE = "pause:local"
PODS = "10.88.0.0/24"
_PACKAGES = ["containerd", "runc", "containernetworking-plugins", "iptables"]

_CONTAINERD = f"""version = 2
[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "{PAUSE}"
[plugins."io.containerd.grpc.v1.cri".cni]
  bin_dir = "/usr/lib/cni"
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
  runtime_type = "io.containerd.runc.v2"
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc.options]
  SystemdCgroup = true
"""
_ADDRESSES = {"type": "host-local", "subnet": PODS, "routes": [{"dst": "0.0.0.0/0"}]}
_BRIDGE = {
    "type": "bridge",
    "bridge": "cni0",
    "isGateway": True,
    "ipMasq": True,
    "ipam": _ADDRESSES,
}
DISK = "/var/disk"
"""A folder for a local volume. It is root's, as a new block device is."""
OPEN_DISK = "/var/open-disk"
"""Anyone may write to this one, as to those that kind and k3s provide."""
_KUBELET = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    "cgroupDriver": "systemd",
    "authentication": {"x509": {"clientCAFile": "/mnt/client.crt"}},
    "authorization": {"mode": "AlwaysAllow"},
    "runtimeRequestTimeout": "10m",
}
# The rule for the `kubernetes` Service is all that kube-proxy would have to do here.
_SET_UP = f"""set -ex
mkdir -p /etc/cni/net.d {DISK}
mkdir -m 777 {OPEN_DISK}
cp /mnt/bridge.conflist /etc/cni/net.d
cp /mnt/containerd.toml /etc/containerd/config.toml
systemctl restart containerd
iptables -t nat -A PREROUTING -p tcp -d {API_SERVICE} --dport 443 -j DNAT --to {HOST}:{{port}}
ctr --namespace k8s.io images import /mnt/images.tar
systemd-run --unit kubelet /mnt/kubelet --config /mnt/kubelet.yaml \\
    --kubeconfig /mnt/kubeconfig --hostname-override {NAME}
"""


def fetch():
    """All that a download is needed for. Returns the guest's image."""
    if not shutil.which("qemu-system-x86_64"):
        raise SetupError("qemu-system-x86_64 is not installed")
    for program in ("kubelet", "kube-scheduler"):
        _program(program)
    return debian_guest.image(_PACKAGES)


def _program(name):
    return binaries.fetched("kube-apiserver").with_name(name)


class Cluster(ControlPlane):
    """Unlike the other tests' control planes, it schedules Pods and gives them their tokens."""

    def __init__(self, folder):
        (folder / "apiserver").mkdir(parents=True)
        certificates.ensure(folder / "apiserver", "apiserver", [HOST, API_SERVICE])
        self.kubelet_client = keys = certificates.ensure(folder, "kubelet-client")
        flags = [f"--kubelet-client-certificate={keys.certificate}"]
        flags += [f"--kubelet-client-key={keys.key}", "--kubelet-preferred-address-types=Hostname"]
        # Without kube-proxy, the API server must itself find a Service's ready endpoints.
        flags.append("--enable-aggregator-routing=true")
        super().__init__(folder, flags)
        self.api.command.remove("--disable-admission-plugins=ServiceAccount")
        controllers = "deployment,replicaset,disruption,garbagecollector,namespace,serviceaccount"
        controllers += ",root-ca-cert-publisher,nodelifecycle"
        controllers += ",persistentvolume-binder,pvc-protection,endpoint,endpointslice"
        self._others = [
            self._component("kube-scheduler"),
            self._component(
                "kube-controller-manager",
                f"--controllers={controllers}",
                f"--root-ca-file={self.api.keys.certificate}",
            ),
        ]

    def start(self):
        super().start()
        for each in self._others:
            each.start()

    def kill(self):
        for each in self._others:
            each.kill()
        super().kill()

    def _component(self, name, *flags):
        command = [_program(name), f"--kubeconfig={self.api.kubeconfig}", "--secure-port=0"]
        return Child(name, [*command, "--leader-elect=false", *flags], self.folder / f"{name}.log")


class Node(Child):
    def __init__(self, folder, cluster, image, images):
        """`images` is an archive of container images, which is moved into the guest."""
        (files := folder / "files").mkdir(parents=True)
        images.rename(files / "images.tar")
        _write_files(files, cluster)
        disks = [folder / each for each in ("root.qcow2", "files.img", "seed.img")]
        run("qemu-img", "create", "-f", "qcow2", "-F", "qcow2", "-b", image, disks[0], "10G")
        run("mke2fs", "-t", "ext4", "-L", "files", "-d", files, disks[1], "2G")
        _write_seed(disks[2])
        command = ["qemu-system-x86_64", "-accel", "tcg", "-smp", "2", "-m", "4G", "-nodefaults"]
        command += ["-display", "none", "-vga", "std", "-serial", f"file:{folder / 'console.log'}"]
        command += ["-device", "virtio-rng-pci"]
        command += ["-nic", "user,model=virtio,hostfwd=tcp:127.0.0.1:10250-:10250"]
        for disk, form in zip(disks, ("qcow2", "raw", "raw"), strict=True):
            command += ["-drive", f"file={disk},format={form},if=virtio,cache=unsafe"]
        super().__init__("qemu", command, folder / "qemu.log")


def _write_files(files, cluster):
    api = cluster.api
    shutil.copy(_program("kubelet"), files)
    shutil.copy(cluster.kubelet_client.certificate, files / "client.crt")
    contents = {
        "kubeconfig": kubeconfig(
            f"https://{HOST}:{api.port}", api.keys.certificate, {"token": api.token}
        ),
        "kubelet.yaml": yaml.safe_dump(_KUBELET),
        "containerd.toml": _CONTAINERD,
        "bridge.conflist": json.dumps(
            {"cniVersion": "1.0.0", "name": "pods", "plugins": [_BRIDGE]}
        ),
        "set-up.sh": _SET_UP.format(port=api.port),
    }
    for name, content in contents.items():
        (files / name).write_text(content)


def _write_seed(disk):
    steps = {
        "runcmd": ["mount LABEL=files /mnt", "sh /mnt/set-up.sh"],
        "ssh_genkeytypes": ["ed25519"],
    }
    contents = {
        "user-data": f"#cloud-config\n{yaml.safe_dump(steps)}",
        "meta-data": "instance-id: node",
    }
    run("mkfs.vfat", "-C", "-n", "CIDATA", disk, 1024)
    for name, content in contents.items():
        run("mcopy", "-i", disk, "-", f"::{name}", input=content)
