import pytest
from cluster_support import BackgroundCommands


@pytest.fixture
def commands(tmp_path):
    with BackgroundCommands(tmp_path) as background:
        yield background
    for name in background.processes:
        print(f"--- {name}\n{background.read_log(name)}")
