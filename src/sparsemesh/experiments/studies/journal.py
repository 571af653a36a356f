"""The completed repetitions of a study, on disk."""

import hashlib
import json
import os
from functools import cache
from pathlib import Path

from sparsemesh import __version__
from sparsemesh.experiments.studies.definition import Study
from sparsemesh.experiments.studies.scores import Record
from sparsemesh.experiments.studies.study_types import STUDY_TYPES
from sparsemesh.experiments.task import OptionValues, Task
from sparsemesh.results.files import to_json
from sparsemesh.results.findings import FINDINGS_FILE
from sparsemesh.results.output_directory import check_output_directory
from sparsemesh.runtime.storage import write_atomically

_DEFINITION_FILE, _REPETITIONS_DIRECTORY = "study.json", "repetitions"
_FILE_OPTIONS = ("topology", "scenario", "method", "slope_weights")


class Journal:
    """A `MeasurementCache` with a file for each task, named by a digest of all its inputs.

    The keys that are stored or hashed here, and their order, are part of format 1.
    """

    def __init__(self, study: Study, output_directory: Path) -> None:
        self._study, self._directory = study, output_directory
        # Each input file is hashed once, so a task's path is constant while the study runs.
        self._hash_file = cache(lambda path: hashlib.sha256(Path(path).read_bytes()).hexdigest())

    def prepare_directory(self, overwrite: bool) -> None:
        """Without `overwrite`, the directory must be empty or hold this study, on any seeds."""
        directory, experiment = self._directory, self._study.experiment
        cases = [(case.label, case.options) for case in experiment.cases]
        definition = to_json(
            {"kind": self._study.type_name, "cases": cases, "arms": experiment.arms}
        )
        definition_path = directory / _DEFINITION_FILE
        can_resume = (
            definition_path.is_file() and definition_path.read_bytes() == definition.encode()
        )
        outputs = {_DEFINITION_FILE: "a different study", "[!.]*": "other files"}
        check_output_directory(directory, outputs, overwrite=overwrite or can_resume)
        if overwrite:
            self._delete_results()
        (directory / _REPETITIONS_DIRECTORY).mkdir(parents=True, exist_ok=True)
        write_atomically(definition_path, definition)

    def read_measurement(self, task: Task) -> list[Record] | None:
        """None if the task's file is missing or corrupt."""
        path = self._compute_path(task)
        try:
            stored = json.loads(path.read_bytes())
            return [Record(item["arm"], item["at"], item["scores"]) for item in stored] or None
        except (OSError, ValueError, TypeError, KeyError):
            return None

    def write_measurement(self, task: Task, measurement: list[Record]) -> None:
        stored = [{"arm": arm, "at": x, "scores": scores} for arm, x, scores in measurement]
        write_atomically(self._compute_path(task), to_json(stored))

    def _compute_path(self, task: Task) -> Path:
        inputs = {
            "kind": self._study.type_name,
            "options": task.options,
            "arms": task.arms,
            "seed": task.seed,
            "signals": task.signals,
        }
        file_digests = [
            [self._hash_file(path) for path in _list_input_files(options)]
            for options in (task.options, *task.arms.values())
        ]
        digest = hashlib.sha256(to_json([__version__, inputs, file_digests]).encode()).hexdigest()
        return self._directory / _REPETITIONS_DIRECTORY / f"{task.seed}-{digest[:20]}.json"

    def _delete_results(self) -> None:
        patterns = [FINDINGS_FILE, "report.html", f"{_REPETITIONS_DIRECTORY}/*-*.json"]
        for study_type in STUDY_TYPES.values():
            patterns += [f"figures/{score}*.png" for score in study_type.score_axes]
        for pattern in patterns:
            for path in self._directory.glob(pattern):
                path.unlink()


def _list_input_files(options: OptionValues) -> list[str]:
    """The existing files that `options` refer to."""
    values = [options.get(name, []) for name in _FILE_OPTIONS]
    names = [str(item) for value in values for item in (value if type(value) is list else [value])]
    paths = [name.rpartition(":")[0] if ".py:" in name else name for name in names]
    # `Path.is_file` raises on a name that is too long, such as a list of weights.
    return list(filter(os.path.isfile, paths))
