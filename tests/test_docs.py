"""The docs' examples run as written, in order, beside sample files of the names that they use."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import click
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from support import SHARED_DATA

from sparsemesh.cli import sparsemesh as commands

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SLOW_PAGES = {"data", "faults", "graphs", "measuring", "networks", "report", "studies"}
SLOW_PAGES |= {"models", "results", "running", "slope", "own-method", "README"}
RELEASE_COMMIT = "8ba27e784c7a2ad3a7621c2e91e636427fa16340"
RELEASED_PAGES = [
    "README.md",
    "docs/architecture.md",
    "docs/data.md",
    "docs/deploy.md",
    "docs/estimator.md",
    "docs/faults.md",
    "docs/graphs.md",
    "docs/measuring.md",
    "docs/methods.md",
    "docs/own-method.md",
    "docs/performance.md",
    "docs/privacy.md",
    "docs/python.md",
    "docs/report.md",
    "docs/results.md",
    "docs/running.md",
    "docs/slope.md",
    "docs/studies.md",
]
OUTSIDE_DATA = {
    "heart": "heart",
    "a1a": "libsvm/a1a",
    "intel_mote_locs.txt": "topologies/intel_mote_locs.txt",
}
for_each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def parse_code_blocks(text):
    """The language, the rest of the opening line, and the code of each fenced block."""
    return re.findall(r"^```(\w+) ?(.*?)\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def write_samples():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.standard_normal((90, 3)), columns=["age", "dose", "weight"])
    table["outcome"] = np.where(table.dose > rng.standard_normal(90), "yes", "no")
    np.savez("all.npz", X=table.iloc[:, :3], y=table.outcome == "yes")
    table["hospital"] = ["north", "south", "west"] * 30
    table.to_csv("patients.csv", index=False)
    for directory in map(Path, ("hospitals", "sites")):
        directory.mkdir()
        for name, rows in table.groupby("hospital"):
            rows.drop(columns="hospital").to_csv(directory / f"{name}.csv", index=False)
    nx.write_graphml(nx.petersen_graph(), "network.graphml")
    for name, path in OUTSIDE_DATA.items():
        Path(name).symlink_to(SHARED_DATA / path)


def read_code_blocks(page):
    return parse_code_blocks(page.read_text(encoding="utf-8"))


def read_released_code_blocks(name):
    """Skips the test if the checkout lacks the release, or today's page has the same examples."""
    git = ["git", "-C", ROOT]
    if subprocess.run([*git, "cat-file", "-e", RELEASE_COMMIT], capture_output=True).returncode:
        pytest.skip(f"commit {RELEASE_COMMIT[:7]} is not in this checkout")
    text = subprocess.check_output([*git, "show", f"{RELEASE_COMMIT}:{name}"], encoding="utf-8")
    blocks = parse_code_blocks(text)
    if (ROOT / name).exists() and blocks == read_code_blocks(ROOT / name):
        pytest.skip("the current page has the same examples")
    return blocks


def run_examples(blocks):
    runnable = [block for block in blocks if "needs=" not in block[1]]
    if not SHARED_DATA.is_dir() and any(
        name in code for *_, code in runnable for name in OUTSIDE_DATA
    ):
        pytest.skip("the outside data sets are not in ../shared/data")
    write_samples()
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    namespace = {}
    for language, info, code in runnable:
        if info.startswith("title="):
            Path(info.removeprefix("title=")).write_text(code, encoding="utf-8")
        elif language == "python":
            exec(code, namespace)
        elif language == "sh":
            process = subprocess.run(
                ["bash", "-ec", code], env=environment, capture_output=True, text=True, timeout=300
            )
            assert process.returncode == 0, f"{code}\n{process.stderr}"


def check_example_options(blocks):
    """Examples marked `needs=` cannot run here, so only parse their command lines."""
    lines = (
        line
        for _, info, code in blocks
        if "needs=" in info
        for line in code.replace("\\\n", " ").splitlines()
    )
    for line in filter(re.compile(r"(scripts/)?sparsemesh ").match, lines):
        _, name, *arguments = shlex.split(line, comments=True)
        command = commands.get_command(click.Context(commands), name)
        assert command.make_parser(click.Context(command)).parse_args(arguments)[1] == [], line


@for_each_page
def test_example_options_exist(page):
    check_example_options(read_code_blocks(page))


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, marks=[pytest.mark.slow] * (page.stem in SLOW_PAGES), id=page.name)
        for page in PAGES
    ],
)
def test_examples_run(page):
    run_examples(read_code_blocks(page))


@pytest.mark.parametrize("name", RELEASED_PAGES)
@pytest.mark.slow
def test_released_examples_still_run(name):
    blocks = read_released_code_blocks(name)
    check_example_options(blocks)
    run_examples(blocks)


def test_every_warning_code_is_documented():
    packages = ("src", "node", "coordinator", "topology")
    sources = (path.read_text("utf-8") for name in packages for path in (ROOT / name).rglob("*.py"))
    codes = {code for text in sources for code in re.findall(r'RunWarning\(\s*"(\w+)"', text)}
    table = (ROOT / "docs" / "results.md").read_text("utf-8").partition("## Warnings")[2]
    assert codes
    assert codes <= set(re.findall(r"^\| `(\w+)` \|", table, re.MULTILINE))


@for_each_page
def test_link_targets_exist(page):
    for target, anchor in re.findall(r"\]\(([\w./-]+)(?:#([\w-]+))?\)", page.read_text("utf-8")):
        assert (page.parent / target).exists(), target
        if anchor:
            headings = re.findall(
                r"^#+ (.*)", (page.parent / target).read_text("utf-8"), re.MULTILINE
            )
            slugs = [re.sub(r"\W+", "-", heading.lower()).strip("-") for heading in headings]
            assert anchor in slugs, anchor
