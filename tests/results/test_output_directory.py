from pathlib import Path

import pytest
from support import run_cli

from sparsemesh import InputError
from sparsemesh.results.output_directory import check_output_directory

OUTPUTS = {"table-*.csv": "tables"}


@pytest.mark.parametrize(
    ("files", "options", "expected_error"),
    [
        ([], {"exclusive": True}, None),
        (["notes.txt"], {}, None),
        (["notes.txt"], {"exclusive": True, "overwrite": True}, "is not empty"),
        ([".hidden"], {"exclusive": True}, "is not empty"),
        (["table-1.csv"], {"hint": ", or wait"}, r"tables \(table-1.csv\).*--overwrite, or wait"),
        (["table-1.csv", "notes.txt"], {"exclusive": True, "overwrite": True}, None),
    ],
)
def test_only_overwrite_allows_replacing_outputs(files, options, expected_error):
    directory = Path("out")
    directory.mkdir()
    for name in files:
        (directory / name).touch()
    if expected_error:
        with pytest.raises(InputError, match=expected_error):
            check_output_directory(directory, OUTPUTS, **options)
    else:
        check_output_directory(directory, OUTPUTS, **options)
    assert sorted(path.name for path in directory.iterdir()) == sorted(files)


@pytest.mark.parametrize(
    "command", ["run --runtime inline", "compare", "study default", "generate", "deploy slurm"]
)
def test_every_command_rejects_an_output_path_below_a_file(command):
    Path("file").write_text("unchanged")
    process = run_cli(*command.split(), "--out", "file/out")
    assert process.returncode == 2
    assert "file/out: cannot write there" in process.stderr
    assert Path("file").read_text() == "unchanged"
