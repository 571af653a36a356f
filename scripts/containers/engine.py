"""A Docker engine: the user's, or one started on a test host."""

import contextlib
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from cluster_support import BackgroundCommands, run_command, wait_until


class Engine:
    def __init__(self, socket=None):
        self.env = dict(os.environ)
        if socket:
            self.env.pop("DOCKER_CONTEXT", None)
            self.env["DOCKER_HOST"] = f"unix://{socket}"

    def with_env(self, **variables):
        other = Engine()
        other.env = self.env | variables
        return other

    def run_docker(self, *arguments, **options):
        return run_command("docker", *arguments, env=self.env, **options).strip()

    def try_command(self, *arguments):
        completed = subprocess.run(
            ["docker", *arguments], env=self.env, capture_output=True, timeout=600
        )
        return completed.returncode == 0

    def run_compose(self, directory, *arguments, **options):
        program = (
            ["docker", "compose"] if self.try_command("compose", "version") else ["docker-compose"]
        )
        return run_command(*program, *arguments, cwd=directory, env=self.env, **options)

    def inspect_object(self, container, template):
        return self.run_docker("inspect", f"--format={template}", container)


@contextlib.contextmanager
def start_private_engine(host):
    """Its bridges and firewall rules exist only on that test host."""
    directory = Path(tempfile.mkdtemp(prefix="engine-"))
    (directory / "daemon.json").write_text("{}")
    paths = {"data-root": "data", "exec-root": "run", "pidfile": "pid"}
    paths["config-file"] = "daemon.json"
    options = [f"--{option}={directory / name}" for option, name in paths.items()]
    engine = Engine(directory / "socket")
    try:
        with BackgroundCommands(directory) as commands:
            # In a mount namespace of its own, so that it leaves no mounts behind.
            daemon = [*host.command_prefix, "unshare", "--mount", "dockerd"]
            commands.start_process(
                "dockerd", *daemon, *options, f"--host={engine.env['DOCKER_HOST']}"
            )
            process = commands.processes["dockerd"]
            wait_until(
                lambda: process.poll() or engine.try_command("info"),
                "dockerd responds",
                interval=0.5,
            )
            assert process.poll() is None, commands.read_log("dockerd")
            yield engine
    finally:
        shutil.rmtree(directory, ignore_errors=True)
