"""A Kubernetes cluster of one test host: the control plane, and optionally a kubelet."""

import contextlib
import json
import secrets
import shlex
import signal
from pathlib import Path

from cluster_support import BackgroundCommands, format_flags, run_command, wait_until
from image import IMAGE
from namespaces import create_linked_hosts, require_programs

_CNI_DIRECTORY = "/usr/lib/cni"  # of Debian's containernetworking-plugins
_PAUSE_IMAGE = f"{IMAGE}-pause"
# The kubelet sets these, and they have no namespace, so it is given a private copy of each.
_GLOBAL_SYSCTLS = (
    "vm/overcommit_memory vm/panic_on_oom kernel/panic kernel/panic_on_oops "
    "kernel/keys/root_maxkeys kernel/keys/root_maxbytes"
)
# Runs as the first process of new PID and mount namespaces, so all pods and mounts end with it.
_WORKER_SCRIPT = f"""
mount --make-rshared /
for directory in /run /var/lib /var/log; do mount -t tmpfs tmpfs $directory; done
for name in {_GLOBAL_SYSCTLS}; do
    copy=/run/$(basename $name)
    cat /proc/sys/$name >$copy
    mount --bind $copy /proc/sys/$name
done
containerd --config=containerd.toml &
ctr --connect-timeout=60s --namespace=k8s.io images import images.tar
kubelet --config=kubelet.json --kubeconfig=kubeconfig --hostname-override=worker
"""
_CONTAINERD_CONFIGURATION = """
version = 2
root = "{directory}/containerd"
disabled_plugins = ["io.containerd.internal.v1.opt"]
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{pause_image}"
restrict_oom_score_adj = true
cni = {{bin_dir = "{cni_directory}", conf_dir = "{directory}/cni"}}
"""


class Cluster:
    def __init__(self, host, commands):
        self._host, self._commands, self._directory = host, commands, commands.directory

    def run_kubectl(self, line, **options):
        paths = {
            "kubeconfig": self._directory / "kubeconfig",
            "cache_dir": self._directory / "cache",
        }
        return self._host.run(
            "kubectl", *format_flags(paths), *shlex.split(line), **options
        ).strip()

    def create_object(self, kind, name, spec):
        path = self._directory / "object.json"
        manifest = {"apiVersion": "v1", "kind": kind, "metadata": {"name": name}, "spec": spec}
        path.write_text(json.dumps(manifest))
        self.run_kubectl(f"create -f {path}")

    def start_control_plane(self):
        token, key = secrets.token_hex(), self._directory / "accounts.key"
        (self._directory / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
        run_command("openssl", "genrsa", "-out", key, "2048")
        self._start_daemon("etcd", data_dir="etcd")
        self._start_daemon(
            "kube-apiserver",
            etcd_servers="http://127.0.0.1:2379",
            watch_cache="false",  # it needs a recent etcd
            bind_address="127.0.0.1",
            advertise_address=self._host.address,
            cert_dir=self._directory,
            token_auth_file="tokens.csv",
            service_account_issuer="test",
            service_account_key_file=key,
            service_account_signing_key_file=key,
            service_cluster_ip_range="10.78.0.0/24",
            kubelet_preferred_address_types="InternalIP",
        )
        for line in (
            "set-cluster test --server=https://127.0.0.1:6443",
            f"set clusters.test.certificate-authority {self._directory / 'apiserver.crt'}",
            "set clusters.test.tls-server-name kubernetes",
            f"set-credentials admin --token={token}",
            "set-context test --cluster=test --user=admin",
            "use-context test",
        ):
            self.run_kubectl(f"config {line}")
        wait_until(
            lambda: self.run_kubectl("get --raw /readyz", status=None) == "ok",
            "the API server is ready",
            interval=1,
        )
        for program in ("kube-controller-manager", "kube-scheduler"):
            self._start_daemon(
                program, kubeconfig="kubeconfig", secure_port=0, leader_elect="false"
            )

    @contextlib.contextmanager
    def start_worker(self, engine):
        """Runs containerd with the image that `engine` has built, a kubelet and a DNS server."""
        require_programs("containerd", "ctr", "kubelet", "dnsmasq", f"{_CNI_DIRECTORY}/bridge")
        self._save_images(engine)
        self._write_worker_configuration()
        (self._directory / "services.hosts").touch()
        self._commands.start_process(
            "dnsmasq",
            *self._host.command_prefix,
            *["dnsmasq", "--no-daemon", "--conf-file=/dev/null", "--no-resolv", "--no-hosts"],
            *["--local=/#/", f"--addn-hosts={self._directory / 'services.hosts'}"],
        )
        unshare = ["unshare", "--mount", "--pid", "--mount-proc", "--kill-child"]
        command = [*self._host.command_prefix, *unshare, "sh", "-ec", _WORKER_SCRIPT]
        self._commands.start_process("worker", *command)
        process = self._commands.processes["worker"]
        try:
            wait_until(
                lambda: process.poll() or " Ready " in self.run_kubectl("get nodes"),
                "the kubelet is ready",
                seconds=240,
                interval=1,
            )
            assert process.poll() is None, self._commands.read_log("worker")
            yield
        finally:
            process.kill()  # unshare ignores SIGTERM

    def publish_service(self, namespace, name):
        """Does the work of cluster DNS: serves the address that Kubernetes lists for a Service."""
        query = (
            f"get endpointslices --selector=kubernetes.io/service-name={name} "
            "-o go-template='{{range .items}}{{range .endpoints}}{{if .conditions.ready}}"
            "{{index .addresses 0}}{{end}}{{end}}{{end}}'"
        )
        address = wait_until(lambda: self.run_kubectl(query), f"{name} has an endpoint", interval=1)
        entry = f"{address} {name}.{namespace}.svc.cluster.local\n"
        (self._directory / "services.hosts").write_text(entry)
        self._commands.processes["dnsmasq"].send_signal(signal.SIGHUP)

    def _start_daemon(self, program, **options):
        command = [*self._host.command_prefix, program, *format_flags(options)]
        self._commands.start_process(program, *command)

    def _save_images(self, engine):
        context = self._directory / "pause"
        context.mkdir()
        (context / "Dockerfile").write_text(f'FROM {IMAGE}\nENTRYPOINT ["sleep", "infinity"]\n')
        engine.run_docker("build", f"--tag={_PAUSE_IMAGE}", context)
        engine.run_docker("save", f"--output={self._directory / 'images.tar'}", IMAGE, _PAUSE_IMAGE)
        engine.run_docker("rmi", _PAUSE_IMAGE)

    def _write_worker_configuration(self):
        bridge = {
            "type": "bridge",
            "isDefaultGateway": True,
            "ipam": {"type": "host-local", "subnet": "10.79.0.0/24"},
        }
        kubelet = {
            "apiVersion": "kubelet.config.k8s.io/v1beta1",
            "kind": "KubeletConfiguration",
            "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
            "authorization": {"mode": "AlwaysAllow"},
            "clusterDNS": [self._host.address],
            "clusterDomain": "cluster.local",
            "resolvConf": "",
            # It must not manage the machine's cgroups, memory or disk.
            "cgroupsPerQOS": False,
            "enforceNodeAllocatable": [],
            "oomScoreAdj": 0,
            "evictionHard": {"memory.available": "0%"},
            "imageGCHighThresholdPercent": 100,
            "failSwapOn": False,
            "failCgroupV1": False,
        }
        files = {
            "cni/pods.conflist": json.dumps(
                {"cniVersion": "0.4.0", "name": "pods", "plugins": [bridge]}
            ),
            "kubelet.json": json.dumps(kubelet),
            "containerd.toml": _CONTAINERD_CONFIGURATION.format(
                directory=self._directory, pause_image=_PAUSE_IMAGE, cni_directory=_CNI_DIRECTORY
            ),
        }
        (self._directory / "cni").mkdir()
        for name, text in files.items():
            (self._directory / name).write_text(text)


@contextlib.contextmanager
def start_cluster(directory: Path):
    """Starts only the control plane. `directory` receives its state and logs."""
    require_programs(
        "etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubectl", "openssl"
    )
    with create_linked_hosts(1) as (host,), BackgroundCommands(directory) as commands:
        # The kubelet takes its address from the interface of the default route.
        host.run("ip", "route", "add", "default", "dev", "eth0")
        cluster = Cluster(host, commands)
        cluster.start_control_plane()
        yield cluster
