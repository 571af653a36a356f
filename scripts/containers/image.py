"""Builds the project's image, on a base made here when no registry can be reached."""

import hashlib
import os
import re
import sys
import tempfile
from pathlib import Path

from cluster_support import run_command
from namespaces import require_programs

ROOT = Path(__file__).parents[2]
IMAGE, LOCAL_BASE = "sparsemesh-test", "sparsemesh-test-base"
_RELEASE, _PYTHON = "bookworm", "3.11"


def build_image(engine, online):
    dockerfile = (ROOT / "Dockerfile").read_text()
    base = os.environ.get("BASE") or re.search(r"ARG BASE=(\S+)", dockerfile)[1]
    if not (
        engine.try_command("image", "inspect", base)
        or (online and engine.try_command("pull", base))
    ):
        base, offline_pip = LOCAL_BASE, "ENV PIP_NO_INDEX=1 PIP_FIND_LINKS=/wheels"
        packages = re.search(r"^ +(.*) \$\{EXTRA\}", dockerfile, re.MULTILINE)[1].split()
        engine.run_docker("import", f"--change={offline_pip}", _build_base_archive(packages), base)
    engine.env["BASE"] = base
    engine.run_docker("build", f"--build-arg=BASE={base}", f"--tag={IMAGE}", ROOT)


def _build_base_archive(packages):
    """Debian with Python, and the wheels that the Dockerfile will ask for."""
    cache = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "sparsemesh")
    lock = (ROOT / "requirements.lock").read_text().splitlines()
    pins = [line for line in lock if line.partition("==")[0] in packages]
    archive = cache / f"base-{hashlib.sha256(repr([packages, pins]).encode()).hexdigest()[:12]}.tar"
    if archive.exists():
        return archive
    require_programs("debootstrap", "apt-get")
    cache.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cache) as temp_directory:
        system, pip = Path(temp_directory, "system"), Path(temp_directory, "pip")
        bootstrap_options = ["--variant=minbase", "--include=python3,python3-venv"]
        run_command(
            "unshare",
            "--mount",
            "debootstrap",
            *bootstrap_options,
            _RELEASE,
            system,
            *_find_apt_mirror(),
        )
        run_command(sys.executable, "-m", "venv", pip)
        download = [pip / "bin" / "pip", "download", f"--dest={system / 'wheels'}"]
        download += ["--only-binary=:all:", f"--python-version={_PYTHON}"]
        run_command(
            *download, f"--constraint={ROOT / 'requirements.lock'}", "setuptools", *packages
        )
        partial = Path(temp_directory, "base.tar")
        run_command("tar", "-cf", partial, "--exclude=./var/cache/apt", "-C", system, ".")
        partial.replace(archive)
    return archive


def _find_apt_mirror():
    """The mirror that apt uses for the release, if any; debootstrap has a default."""
    return run_command(
        "apt-get", "indextargets", "--format=$(REPO_URI)", f"Release: {_RELEASE}"
    ).split()[:1]
