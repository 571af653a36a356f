"""Test hosts: network namespaces on a private bridge, with no external route."""

import contextlib
import shutil
import subprocess
from typing import NamedTuple

import pytest
from cluster_support import run_command


class Host(NamedTuple):
    address: str
    command_prefix: list[str]  # runs a command in this host's namespace

    def run(self, *command, **options):
        return run_command(*self.command_prefix, *command, **options)


def require_programs(*programs):
    if missing := [name for name in programs if not shutil.which(name)]:
        pytest.skip(f"needs {', '.join(missing)} on PATH")


def create_hosts_file_prefix(path, addresses):
    """Returns a prefix that runs a command with `addresses`, by host name, as its /etc/hosts."""
    entries = {"localhost": "127.0.0.1"} | addresses
    path.write_text("".join(f"{address} {name}\n" for name, address in entries.items()))
    return ["unshare", "--mount", "sh", "-c", 'mount --bind "$0" /etc/hosts && exec "$@"', path]


@contextlib.contextmanager
def create_linked_hosts(count):
    require_programs("ip", "unshare", "nsenter")
    with contextlib.ExitStack() as stack:
        _, switch = stack.enter_context(_create_namespace())
        if error := run_command(*switch, "ip", "link", "add", "hub", "type", "bridge", status=None):
            pytest.skip(f"cannot make a bridge: {error.strip()}")
        run_command(*switch, "ip", "link", "set", "hub", "up")
        hosts = []
        for index in range(1, count + 1):
            pid, command_prefix = stack.enter_context(_create_namespace())
            host, port = Host(f"10.77.0.{index}", command_prefix), f"port{index}"
            run_command(
                *switch, "ip", *f"link add {port} type veth peer name eth0 netns {pid}".split()
            )
            run_command(*switch, "ip", "link", "set", port, "master", "hub", "up")
            host.run("ip", "address", "add", f"{host.address}/24", "dev", "eth0")
            for link in ("lo", "eth0"):
                host.run("ip", "link", "set", link, "up")
            hosts.append(host)
        yield hosts


@contextlib.contextmanager
def _create_namespace():
    """The namespace is unnamed and its process exits with this one, so a crash leaks nothing."""
    command = ["unshare", "--net", "--uts", "sh", "-c", "echo made && exec cat"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, text=True, **pipes) as holder:
        if (reply := holder.stdout.readline().strip()) != "made":
            pytest.skip(f"lacks the privilege to make network namespaces: {reply}")
        yield holder.pid, ["nsenter", f"--target={holder.pid}", "--net", "--uts"]
