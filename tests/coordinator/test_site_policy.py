"""What a parent can rebuild from a site's messages, and what the default policy refuses.

The sites run as threads of this process, so that a test can read what they send.
"""

import shutil
import sys
import threading
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import ANY

import numpy as np
import pytest
from cluster_support import SPARSEMESH, assert_pooled_solution
from manual_cluster import ManualCluster
from support import compute_distance

import sparsemesh
from sparsemesh.fitting.path_scoring import PathSums
from sparsemesh.fitting.refit_step import ExpansionSums
from sparsemesh.fitting.site_policy import CensusSums
from sparsemesh.node import peer
from sparsemesh.node.config import NodeConfig
from sparsemesh.node.keyring import COORDINATOR
from sparsemesh.protocol import fixed_point, masking
from sparsemesh.protocol.fixed_point import PackedSums
from sparsemesh.protocol.spanning_tree import Reduction
from sparsemesh.solvers.working_set import unpack_symmetric

SITES, FEATURE_COUNT = "abcd", 12  # on a line, so that "d" is a leaf
JOB = {"topology": "line", "target": "y", "standardize": False, "intercept": False}
FLAGS = ["--topology=line", "--target=y", "--no-standardize", "--no-intercept"]
# Runs `sparsemesh`, and exits in place of sending its third part of a sum.
CRASHING_NODE = """
import itertools, os, runpy
from sparsemesh.protocol.spanning_tree import Reduction
encode, counter = Reduction.encode_subtotal, itertools.count(1)
Reduction.encode_subtotal = lambda *x: os._exit(9) if next(counter) == 3 else encode(*x)
runpy.run_module("sparsemesh", run_name="__main__")
"""


def create_rows(row_counts, feature_count=FEATURE_COUNT):
    rng = np.random.default_rng(1)
    return {
        site: rng.normal(size=(count, feature_count))
        for site, count in zip(SITES, row_counts, strict=False)
    }


def write_sites(directory, rows):
    rng = np.random.default_rng(2)
    (directory / "sites").mkdir()
    for site, X in rows.items():
        y = np.sign(X[:, 0] - X[:, 1] + rng.normal(size=len(X)))
        header = ",".join([*(f"x{index}" for index in range(X.shape[1])), "y"])
        path = directory / "sites" / f"{site}.csv"
        np.savetxt(path, np.column_stack([X, y]), delimiter=",", header=header, comments="")
    return directory / "sites"


class ObservedCluster:
    """`subtotals` are by site, as sent to its parent. `totals` are those that the root unmasks."""

    def __init__(self, commands, monkeypatch):
        self.commands, self._monkeypatch = commands, monkeypatch
        self.subtotals, self.totals, self._layouts = defaultdict(list), [], defaultdict(list)
        self.peers = []  # each with its context
        self._record_calls(peer, "Peer", lambda own, context, _: self.peers.append((context, own)))
        self._record_calls(Reduction, "compute_subtotal", self._record_subtotal)
        self._record_calls(masking, "pack_sums", self._record_layout)
        self._record_calls(masking, "unpack_sums", lambda total, *_: self.totals.append(total))

    def run_job(self, sites, *options, allow=(), on_start=None):
        """Returns the coordinator's exit status."""
        self.cluster = ManualCluster(self.commands, SITES, uses_keys=False)
        ids = sorted(path.stem for path in (self.commands.directory / "sites").iterdir())
        self.cluster.start_coordinator(*FLAGS, *(f"--id={site}" for site in ids), *options)
        with ThreadPoolExecutor(len(sites)) as pool:
            for site in sites:
                pool.submit(self._run_site, site, allow)
            if on_start:
                on_start()
            return self.commands.wait_for_exit(COORDINATOR)

    def load_result(self):
        return sparsemesh.load(self.commands.directory / "result")

    def decode_subtotal(self, site, record_type):
        """As the parent can: it knows each record's layout, and may ignore the checksum."""
        self._monkeypatch.setattr(fixed_point, "_compute_checksum", lambda _: ANY)
        layouts = iter(self._layouts[site])
        for subtotal in self.subtotals[site]:
            if isinstance(subtotal, PackedSums):
                subtotal = fixed_point.unpack_sums(subtotal, *next(layouts))
            if isinstance(subtotal, record_type):
                return subtotal
        raise AssertionError(f"site {site} sent no {record_type.__name__}")

    def _run_site(self, site, allow):
        threading.current_thread().name = site
        source = str(self.commands.directory / "sites" / f"{site}.csv")
        coordinator = f"tcp://127.0.0.1:{self.cluster.port}"
        peer.run_node(
            NodeConfig(site, coordinator, "tcp://127.0.0.1:*", source, join_timeout=20, allow=allow)
        )

    def _record_subtotal(self, subtotal, *_):
        self.subtotals[threading.current_thread().name].append(subtotal)

    def _record_layout(self, _, *layout):
        self._layouts[threading.current_thread().name].append(layout)

    def _record_calls(self, owner, name, record):
        function = getattr(owner, name)

        def call_and_record(*arguments):
            record(result := function(*arguments), *arguments)
            return result

        self._monkeypatch.setattr(owner, name, call_and_record)


@pytest.fixture
def observed(commands, monkeypatch):
    """A node leaves its sockets to the end of its process, so they are closed here."""
    threads, cluster = set(threading.enumerate()), ObservedCluster(commands, monkeypatch)
    yield cluster
    for thread in set(threading.enumerate()) - threads:
        thread.join(10)
    for context, _ in cluster.peers:
        context.destroy()


def decode_gram(observed, site):
    triangle = observed.decode_subtotal(site, PathSums).statistics.hessian
    return unpack_symmetric(triangle, FEATURE_COUNT)


def rebuild_rows(observed, rows):
    """Diagonalize XᵀX and the refit's XᵀWX together. Returns how many rows of "d" that gives."""
    scales = np.sqrt((np.concatenate(list(rows.values())) ** 2).mean(axis=0))  # broadcast to all
    triangle = observed.decode_subtotal("d", ExpansionSums).hessian
    weighted = unpack_symmetric(triangle, FEATURE_COUNT + 1)[1:, 1:] * np.outer(scales, scales)
    values, vectors = np.linalg.eigh(decode_gram(observed, "d"))
    factor = (vectors * np.sqrt(np.abs(values)))[:, -len(rows["d"]) :]
    inverse = np.linalg.pinv(factor)
    return count_matches((factor @ np.linalg.eigh(inverse @ weighted @ inverse.T)[1]).T, rows["d"])


def count_matches(guesses, rows):
    signed = np.concatenate([guesses, -guesses])
    return sum(np.abs(signed - row).max(axis=1).min() < 0.01 for row in rows)


def get_warning(result, code):
    (warning,) = [each for each in result.warnings if each["code"] == code]
    return warning


def test_without_protection_a_parent_rebuilds_a_small_site(observed, tmp_path):
    write_sites(tmp_path, rows := create_rows([100, 100, 100, 8]))
    assert observed.run_job(SITES, "--no-secure-aggregation", allow=["rows"]) == 0
    assert rebuild_rows(observed, rows) == 8


def test_the_attack_reads_fixed_point_sums_whose_masks_are_zero(observed, tmp_path, monkeypatch):
    write_sites(tmp_path, rows := create_rows([100, 100, 100, 8]))
    monkeypatch.setattr(masking.PairwiseMasker, "_generate_mask", lambda *_: 0)
    assert observed.run_job(SITES) == 0
    assert rebuild_rows(observed, rows) == 8


def test_by_default_a_small_site_sends_only_masked_sums(observed, tmp_path):
    data = write_sites(tmp_path, rows := create_rows([100, 100, 100, 8]))
    assert observed.run_job(SITES) == 0
    assert rebuild_rows(observed, rows) == 0
    assert all(isinstance(subtotal, PackedSums) for subtotal in observed.subtotals["d"])
    result, local = observed.load_result(), sparsemesh.run(runtime="inline", data=data, **JOB)
    assert result.links["messages"][-1] == len(observed.subtotals["d"])  # so no iterates
    assert compute_distance(result.coef, local.consensus) <= 2e-5
    assert get_warning(result, "sums_only")["nodes"] == ["d"]


@pytest.mark.parametrize("is_protected", [False, True])
def test_a_rare_column_exposes_its_row_only_without_protection(observed, tmp_path, is_protected):
    rows = create_rows([100] * 4)
    for X in rows.values():
        X[:, 5] = 0
    rows["d"][17, 5] = 1
    write_sites(tmp_path, rows)
    options, allow = ([], ()) if is_protected else (["--no-secure-aggregation"], ["rows"])
    assert observed.run_job(SITES, *options, allow=allow) == 0
    assert count_matches(decode_gram(observed, "d")[5:6], rows["d"]) == (not is_protected)
    if is_protected:
        total = next(each for each in observed.totals if isinstance(each, PathSums))
        assert not unpack_symmetric(total.statistics.hessian, FEATURE_COUNT)[5].any()
        assert "'x5' was left out" in get_warning(observed.load_result(), "rare_feature")["message"]


def test_few_rows_limit_the_columns_of_every_total(observed, tmp_path):
    data = write_sites(tmp_path, create_rows([40] * 4, feature_count=100))
    assert observed.run_job(SITES, "--lam=0.2") == 0
    widths = [total.gradient.shape[1] for total in observed.totals if hasattr(total, "hessian")]
    assert 0 < max(widths) <= 0.33 * 120
    assert_pooled_solution(observed.load_result(), data=data, lam=0.2, **JOB)


@pytest.mark.parametrize(
    ("row_counts", "option", "cause"),
    [
        ([100] * 3, "--method=pooled", "it needs --allow rows"),
        ([100, 100, 8], "--method=local", "too few rows for 12 parameters"),
        ([100, 100, 8], "--no-secure-aggregation", "it needs --allow iterates"),
        ([100, 100], "--method=admm", "fewer than 3 sites"),
        ([12] * 3, "--lam=0.001", "cross-products of over 6 columns"),
    ],
)
def test_a_site_refuses_whatever_the_coordinator_orders(
    observed, tmp_path, row_counts, option, cause
):
    write_sites(tmp_path, rows := create_rows(row_counts))
    assert observed.run_job(list(rows), option) == 2
    assert cause in observed.commands.read_log(COORDINATOR)


@pytest.mark.parametrize("does_return", [False, True])
@pytest.mark.slow_cases
def test_a_site_that_dies_in_a_sum_is_not_exposed(observed, commands, tmp_path, does_return):
    data = write_sites(tmp_path, create_rows([100] * 4))

    def crash_site():
        arguments = "node", "--id=d", "--data=sites", "--insecure"
        arguments += (f"--coordinator=127.0.0.1:{observed.cluster.port}",)
        commands.start_process("d", sys.executable, "-c", CRASHING_NODE, *arguments)
        assert commands.wait_for_exit("d") == 9
        if does_return:
            commands.start_process("d", *SPARSEMESH, *arguments)

    options = "--patience=1", f"--join-timeout={60 if does_return else 5}"
    status = observed.run_job("abc", *options, on_start=crash_site)
    assert {each.row_count for each in observed.totals[1:] if hasattr(each, "sums")} == {400}
    if does_return:
        assert status == 0
        local = sparsemesh.run(runtime="inline", data=data, **JOB)
        assert compute_distance(observed.load_result().coef, local.consensus) <= 2e-5
    else:
        assert status == 2 and "a site left or joined" in commands.read_log(COORDINATOR)
        assert all(isinstance(total, CensusSums) for total in observed.totals[2:])


def test_the_four_heart_hospitals_reach_the_local_answer(commands, tmp_path, shared_data):
    sites = ["cleveland", "hungarian", "switzerland", "va"]
    (tmp_path / "heart").mkdir()
    for site in sites:
        shutil.copy(shared_data / "heart" / f"processed.{site}.data", f"heart/{site}.data")
    cluster = ManualCluster(commands, sites)
    cluster.start_coordinator(
        "--own-data", "--drop=11,12,13", "--missing=drop", "--positive-above=0"
    )
    for site in sites:
        cluster.start_node(site, "--data=heart")
    result = cluster.wait_for_result()
    options = {"drop": ["11", "12", "13"], "missing": "drop", "positive_above": 0}
    local = sparsemesh.run(runtime="inline", data="heart", **options)
    assert compute_distance(result.coef, local.consensus) <= 2e-5
