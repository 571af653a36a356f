"""The hardware and package versions on which the timings were measured."""

import os
import platform
import re
from importlib.metadata import version
from pathlib import Path

import psutil

PACKAGES = ("numpy", "pyzmq", "disropt", "mpi4py", "tvopt", "sortedl1", "scikit-learn")


def main() -> None:
    cpuinfo = Path("/proc/cpuinfo")
    model_match = cpuinfo.exists() and re.search(r"model name\s*: (.*)", cpuinfo.read_text())
    cpu_model = model_match[1] if model_match else platform.processor()
    print(
        f"Measured on {os.cpu_count()} cores of {cpu_model} "
        f"with {psutil.virtual_memory().total / 2**30:.0f} GiB, under {platform.system()}, "
        f"with Python {platform.python_version()}, "
        + ", ".join(f"{name} {version(name)}" for name in PACKAGES)
        + ", and one BLAS thread."
    )
