import contextlib
import shutil
import signal

import pytest
from cluster_support import SPARSEMESH, BackgroundCommands, run_command
from engine import Engine, start_private_engine
from image import IMAGE, LOCAL_BASE, build_image
from namespaces import create_linked_hosts

# Runs the fixtures' cleanup on SIGTERM too.
signal.signal(signal.SIGTERM, signal.default_int_handler)


@pytest.fixture(scope="module")
def engine():
    """The user's engine if one responds, with the image built."""
    with contextlib.ExitStack() as stack:
        has_user_engine = shutil.which("docker") and (engine := Engine()).try_command("info")
        if has_user_engine:
            stack.callback(engine.run_docker, "rmi", IMAGE, LOCAL_BASE, status=None)
        else:
            try:
                if not shutil.which("dockerd"):
                    pytest.skip("there is no dockerd on PATH")
                (host,) = stack.enter_context(create_linked_hosts(1))
            except pytest.skip.Exception as reason:
                pytest.fail(f"no Docker engine responds, and none can be started: {reason}")
            engine = stack.enter_context(start_private_engine(host))
        build_image(engine, online=has_user_engine)
        yield engine


@pytest.fixture
def commands(tmp_path):
    with BackgroundCommands(tmp_path) as background:
        yield background


@pytest.fixture
def deploy(tmp_path):
    """Writes a deployment and returns its directory."""

    def write_deployment(scheduler, *options):
        directory = tmp_path / "sparsemesh-test"
        run_command(
            *SPARSEMESH, "deploy", scheduler, f"--out={directory}", f"--image={IMAGE}", *options
        )
        return directory

    return write_deployment
