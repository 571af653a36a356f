import numpy as np
import pytest
from click.testing import CliRunner
from edfio import Edf, EdfSignal
from scipy.io import savemat

from sparsemesh.cli.study import command
from sparsemesh.errors import InputError
from sparsemesh.experiments.studies.definition import load_study
from sparsemesh.experiments.studies.eeg import load_windows
from sparsemesh.experiments.studies.execution import run_study
from sparsemesh.experiments.studies.recording import read_subjects
from sparsemesh.results.findings import Findings

CHANNEL_NAMES = ["F7", "T7", "Cz1"]
SIGNALS = np.random.default_rng(0).standard_normal((3, 64)).cumsum(axis=1)
# As in Sleep-EDF, these outnumber the EEG channels.
SLOW_RATES = dict.fromkeys(["Resp oro-nasal", "EMG submental", "Temp rectal", "Event marker"], 1)


def write_edf(path, extra_rates=None, eeg_rate=32, names=CHANNEL_NAMES):
    """`extra_rates` maps the name of each channel that precedes the EEG to its rate in Hz."""
    duration = SIGNALS.shape[1] / eeg_rate
    extra = [
        EdfSignal(np.arange(duration * rate) ** 2, rate, label=name)
        for name, rate in (extra_rates or {}).items()
    ]
    eeg = [
        EdfSignal(signal, eeg_rate, label=name) for signal, name in zip(SIGNALS, names, strict=True)
    ]
    Edf(extra + eeg).write(path)


def normalize_window(window):
    centered = window - window.mean(axis=1, keepdims=True)
    return centered / np.linalg.norm(centered.mean(axis=0))


def read_windows(path, seeds=(0,), **options):
    return load_windows({"recording": str(path), "features": 64} | options, seeds)


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("a.edf", write_edf),
        (
            "a.npz",
            lambda path: np.savez(path, eeg=SIGNALS, small=np.eye(2), channels=CHANNEL_NAMES),
        ),
        (
            "a.mat",
            lambda path: savemat(path, {"eeg": SIGNALS, "fs": 32, "channels": CHANNEL_NAMES}),
        ),
        (
            "b.mat",
            lambda path: savemat(
                path, {"eeg": SIGNALS, "channels": np.array(CHANNEL_NAMES, object)}
            ),
        ),
    ],
)
def test_each_format_gives_the_same_subject(name, write, tmp_path):
    write(tmp_path / name)
    (subject,) = read_subjects([str(tmp_path / name)], "*")
    assert [channel.name for channel in subject.channels] == CHANNEL_NAMES
    trials = [channel.trials for channel in subject.channels]
    np.testing.assert_allclose(trials, SIGNALS[:, None], atol=1e-3)


@pytest.mark.parametrize("extra_rates", [SLOW_RATES, {"ECG": 64}, {"ECG": 64, "pulse": 1}])
def test_mixed_sampling_rates_keep_the_eeg_and_name_every_excluded_channel(extra_rates, tmp_path):
    write_edf(tmp_path / "a.edf", extra_rates)
    (window,), (warning,) = read_windows(tmp_path / "a.edf")
    np.testing.assert_allclose(window, normalize_window(SIGNALS), atol=1e-3)
    assert warning.startswith("'a.edf': only the channels sampled at 32 Hz")
    for name, rate in extra_rates.items():
        assert f"{name!r} ({rate} Hz)" in warning


def test_skip_channels_selects_any_sampling_rate_without_a_warning(tmp_path):
    write_edf(tmp_path / "a.edf", SLOW_RATES)
    (window,), warnings = read_windows(tmp_path / "a.edf", skip_channels=list(SLOW_RATES))
    assert (window.shape, warnings) == ((3, 64), [])
    (window,), warnings = read_windows(tmp_path / "a.edf", skip_channels=CHANNEL_NAMES, features=2)
    assert (window.shape, warnings) == ((4, 2), [])


def test_channel_selects_any_sampling_rate_without_a_warning(tmp_path):
    write_edf(tmp_path / "a.edf", {"pulse": 4})
    (window,), warnings = read_windows(tmp_path / "a.edf", channel="pulse", features=8)
    np.testing.assert_allclose(window, normalize_window(np.arange(8.0)[None] ** 2), atol=1e-3)
    assert warnings == []


def test_subjects_with_different_sampling_rates_are_rejected(tmp_path):
    write_edf(tmp_path / "a.edf")
    write_edf(tmp_path / "b.edf", eeg_rate=16)
    with pytest.raises(InputError, match=r"32 Hz in .*a\.edf, 16 Hz in .*b\.edf"):
        read_windows(tmp_path, channel="F7")


def test_an_ambiguous_channel_name_is_rejected(tmp_path):
    write_edf(tmp_path / "a.edf", names=["F7", "T7", "F7"])
    with pytest.raises(InputError, match="2 channels are named 'F7'"):
        read_windows(tmp_path / "a.edf", channel="F7")


def test_the_command_and_the_findings_name_excluded_channels_once(tmp_path):
    for name in ("a.edf", "b.edf"):
        write_edf(tmp_path / name, SLOW_RATES)
    flags = [f"--recording={tmp_path}", f"--out={tmp_path / 'out'}", "--vary=features=8,16"]
    flags += ["--arms=pooled", "--repetitions=1", "--jobs=1", "--no-plots"]
    invocation = CliRunner().invoke(command, ["eeg-electrodes", *flags], catch_exceptions=False)
    for text in (invocation.stderr, Findings.from_directory(tmp_path / "out").description):
        assert "'a.edf', 'b.edf'" in text
        assert [text.count(name) for name in SLOW_RATES] == [1] * 4


def test_nodes_are_channels_and_their_mean_has_unit_length(tmp_path):
    np.savez(tmp_path / "a.npz", eeg=SIGNALS + 1000, channels=CHANNEL_NAMES)
    (window,) = read_windows(tmp_path / "a.npz", skip_channels="t7").signals
    np.testing.assert_allclose(window, normalize_window(SIGNALS[[0, 2]]), atol=1e-9)


def test_nodes_are_the_files_of_a_directory_at_one_channel_of_one_array(tmp_path):
    for name, scale in (("ab", 1), ("cd", 3)):
        arrays = {f"{name}_eeg1": scale * SIGNALS, f"{name}_eeg2": np.ones((3, 99))}
        savemat(tmp_path / f"{name}.mat", arrays)
    (window,) = read_windows(tmp_path, array="*_eeg1", channel=2).signals
    signal = SIGNALS[1] - SIGNALS[1].mean()
    np.testing.assert_allclose(window, np.outer([0.5, 1.5], signal / np.linalg.norm(signal)))


def test_the_seed_determines_the_window(tmp_path):
    np.savez(tmp_path / "a.npz", eeg=SIGNALS)
    first, other, repeated = read_windows(tmp_path / "a.npz", seeds=[0, 1, 0], features=8).signals
    assert np.array_equal(first, repeated)
    assert not np.allclose(first, other)


@pytest.mark.parametrize(
    ("arrays", "options", "message"),
    [
        ({"eeg": SIGNALS[0]}, {}, "no array matching"),
        ({"eeg": SIGNALS.T}, {}, "has 3 samples per trial"),
        ({"eeg": SIGNALS, "channels": CHANNEL_NAMES[:2]}, {}, "has 2 channel names for 3 channels"),
        ({"eeg": SIGNALS * np.nan}, {}, "missing or infinite"),
        ({"eeg": SIGNALS - SIGNALS.mean(axis=0)}, {}, "the mean over nodes is constant"),
        ({"eeg": SIGNALS, "channels": CHANNEL_NAMES}, {"channel": "AF3"}, "has no channel 'AF3'"),
        ({"eeg": SIGNALS}, {"skip_channels": "1,2,3"}, "leaves no channel"),
        ({"eeg": np.array([{}])}, {}, "cannot be read"),
    ],
)
def test_an_unusable_recording_is_named(arrays, options, message, tmp_path):
    np.savez(tmp_path / "a.npz", **arrays)
    with pytest.raises(InputError, match=f"a.npz: .*{message}"):
        read_windows(tmp_path / "a.npz", **options)


@pytest.mark.parametrize("name", ["a.edf", "a.mat", "a.npz", "a.txt"])
def test_a_missing_or_corrupt_file_is_named(name, tmp_path):
    with pytest.raises(InputError, match=name):
        read_windows(tmp_path / name)
    (tmp_path / name).write_text("not a recording")
    with pytest.raises(InputError, match=name):
        read_windows(tmp_path / name)


def measure_errors_by_arm(study, output_directory):
    (table,) = run_study(study, output_directory, jobs=1).tables
    return {
        row[table.columns.index("arm")]: row[table.columns.index("error")] for row in table.rows
    }


def test_nodes_that_measure_their_own_channel_are_far_from_the_mean(tmp_path):
    np.savez(tmp_path / "a.npz", eeg=np.random.default_rng(0).standard_normal((4, 8)))
    errors = {}
    for measured in ("mean", "own"):
        options = {"recording": str(tmp_path / "a.npz"), "features": 8, "measured": measured}
        study = load_study("eeg-electrodes", options=options, arms=["local"], repetitions=1)
        errors[measured] = measure_errors_by_arm(study, tmp_path / measured)["local"]
    assert errors["own"] > 3 * errors["mean"]


def test_real_eeg_is_recovered_better_in_the_cosine_basis(shared_data, tmp_path):
    options = {"recording": str(shared_data / "eeg")}
    study = load_study(
        "eeg-subjects",
        options=options,
        vary={"channel": ["F7"]},
        arms=["pooled", "dct"],
        repetitions=5,
    )
    errors = measure_errors_by_arm(study, tmp_path)
    assert errors["pooled"] > 1.3 * errors["dct"]
