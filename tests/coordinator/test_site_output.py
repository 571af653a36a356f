"""What a node with its own data logs, keeps, and sends to the coordinator."""

import csv
import re

import numpy as np
import pytest
from capture import start_capture
from cluster_support import SPARSEMESH, assert_equals_masked_run, run_command
from manual_cluster import ManualCluster, write_site_files

import sparsemesh
from sparsemesh.node.keyring import COORDINATOR

SITES = ["east", "north", "west"]
JOB = ["--target=outcome", "--topology=line", "--lam=0.02", *(f"--id={site}" for site in SITES)]


def test_each_site_logs_its_job_and_traffic_and_keeps_its_estimate(commands, tmp_path):
    write_site_files(tmp_path / "sites", SITES, features=("=1+1", "b, c", "d"))
    cluster = ManualCluster(commands, SITES)
    cluster.start_coordinator(*JOB)
    for site in SITES:
        cluster.start_node(site, "--data=sites", "--out=result")
    result = cluster.wait_for_result()
    options = {"target": "outcome", "topology": "line", "lam": 0.02}
    assert_equals_masked_run(result, data=tmp_path / "sites", **options)

    log = commands.read_log("north")
    assert "method 'admm', lambda 0.02, data 'sites/north.csv' (60 rows" in log
    assert "neighbors ['east', 'west']" in log
    assert re.search("sent to the coordinator: .*table description; .*estimate", log)
    assert f"outcome: converged after {result.rounds} rounds among 3 of 3 nodes" in log
    logged_links, logged_phases = {}, {}
    for site in SITES:
        for neighbor, text in re.findall(
            r"sent to neighbor '(\w+)': (.*)", commands.read_log(site)
        ):
            for phase, *counts in re.findall(r"(\w+) (\d+) messages, (\d+) bytes", text):
                for totals, key in ((logged_links, (site, neighbor)), (logged_phases, phase)):
                    totals[key] = np.add(totals.get(key, 0), list(map(int, counts))).tolist()
    links = zip(*map(result.links.get, ("source", "target", "messages", "bytes")), strict=True)
    assert logged_links == {(SITES[i], SITES[j]): counts for i, j, *counts in links}
    assert logged_phases == {k: [v["messages"], v["bytes"]] for k, v in result.phases.items()}

    for index, site in enumerate(SITES):
        with (tmp_path / "result" / f"node-{site}-coefficients.csv").open(newline="") as file:
            names, values = zip(*csv.reader(file), strict=True)
        assert names == ("feature", "'=1+1", "b, c", "d", "(intercept)")
        assert list(map(float, values[1:])) == [*result.coef[index], result.intercept[index]]
    cluster.restart_parties("north")
    assert commands.wait_for_exit("north") == 2
    assert "already holds an estimate" in commands.read_log("north")


@pytest.mark.parametrize("option", ["--out", "--state-directory"])
def test_an_unusable_directory_is_refused_before_joining(tmp_path, option):
    (tmp_path / "file").touch()
    arguments = "node", "--id=0", "--insecure", "--coordinator=127.0.0.1:0", f"{option}=file"
    output = run_command(*SPARSEMESH, *arguments, status=2, cwd=tmp_path)
    assert f"{option} file: cannot write there" in output


def run_with_capture(commands, site_ids, *options):
    """Returns the coordinator's exit status, and all bytes between it and the nodes."""
    cluster, streams = ManualCluster(commands, site_ids, uses_keys=False), []
    cluster.start_coordinator(*options)
    commands.wait_for_log(COORDINATOR, "waiting at")
    with start_capture(cluster.port, streams) as relay:
        for site in site_ids:
            cluster.start_node(site, "--data=private-directory", f"--coordinator={relay}")
        status = commands.wait_for_exit(COORDINATOR)
        for site in site_ids:
            commands.wait_for_exit(site)
    return status, b"".join(streams).decode(errors="replace")


@pytest.mark.parametrize(
    ("content", "options", "local_text"),
    [
        ("age,outcome\n61,1\n47,Roe 1961-02-03\n52,0\n", ["--target=outcome"], "Roe 1961-02-03"),
        ("Roe,1961-02-03,up\nDoe,1970-04-05,down\nPoe,1955-06-07,up\n", [], "1961-02-03"),
        ("Roe,M,up\nDoe,F,down\nPoe,F,up\n", ["--target=up"], "the first row may be data"),
    ],
    ids=["stray_cell", "no_header_and_no_target", "no_header"],
)
@pytest.mark.slow_cases
def test_the_full_error_stays_in_the_site_s_log(commands, tmp_path, content, options, local_text):
    (tmp_path / "private-directory").mkdir()
    (tmp_path / "private-directory" / "north.csv").write_text(content)
    status, capture = run_with_capture(commands, ["north"], "--id=north", *options)
    message = "node north: input error while reading its data; see that node's log"
    assert (status, commands.wait_for_exit("north")) == (2, 2)
    assert message in capture and message in commands.read_log(COORDINATOR)
    assert not re.search("Roe|1961|private-directory", capture)
    assert local_text in commands.read_log("north")


def test_rare_levels_stay_at_the_site_and_their_rows_are_used(commands, tmp_path):
    common = ["red"] * 20 + ["green"] * 20 + ["blue"] * 17
    colors = {
        "east": [*common, "amber", "amber", "amber"],
        "north": [*common, "amber", "cerulean", "cerulean"],
        "west": [*common, "blue", "blue", "vermilion"],
    }
    directory = tmp_path / "private-directory"
    write_site_files(directory, SITES, extra_columns={s: {"color": colors[s]} for s in SITES})
    status, capture = run_with_capture(commands, SITES, *JOB)
    assert status == 0 and "amber" in capture
    assert not re.search("cerulean|vermilion|private-directory", capture)

    levels = ["amber", "blue", "green", "red"]
    indicators = {
        site: {f"color={level}": (np.array(colors[site]) == level) * 1 for level in levels}
        for site in SITES
    }
    write_site_files(tmp_path / "encoded", SITES, extra_columns=indicators)
    result, options = sparsemesh.load(tmp_path / "result"), {"topology": "line", "lam": 0.02}
    assert_equals_masked_run(
        result, data=tmp_path / "encoded", target="outcome", method="tree", **options
    )
    assert result.features[3:] == list(indicators["east"])
    (warning,) = [each for each in result.warnings if each["code"] == "withheld_levels"]
    assert warning["nodes"] == ["north", "west"]


def test_allowing_text_sends_all_levels(commands, tmp_path):
    colors = {site: {"color": ["red"] * 30 + ["blue"] * 29 + [site]} for site in SITES}
    write_site_files(tmp_path / "sites", SITES, extra_columns=colors)
    deploy = "deploy", "compose", "--data=sites", "--target=outcome", "--out=deployment"
    run_command(*SPARSEMESH, *deploy, cwd=tmp_path)
    cluster = ManualCluster(commands, SITES)
    cluster.start_coordinator(*JOB)
    for index, site in enumerate(SITES):
        cluster.start_node(site, f"--data=deployment/shards/{index}.shard", "--allow=iterates,text")
    assert {f"color={site}" for site in SITES} <= set(cluster.wait_for_result().features)
