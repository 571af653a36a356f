import pytest
from support import SHARED_DATA


@pytest.fixture
def shared_data():
    if not SHARED_DATA.is_dir():
        pytest.skip("the outside data sets are not in ../shared/data")
    return SHARED_DATA


@pytest.fixture(autouse=True)
def _use_temporary_directory(tmp_path, monkeypatch):
    """Commands write to results/ by default, which must not be created in the checkout."""
    monkeypatch.chdir(tmp_path)


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="also run the slow tests and cases")


def pytest_collection_modifyitems(config, items):
    def is_slow(item):
        marker = item.get_closest_marker("slow_cases")
        is_later_case = marker and max(item.callspec.indices.values()) >= marker.kwargs.get(
            "kept", 1
        )
        return bool(item.get_closest_marker("slow") or is_later_case)

    if not config.getoption("--slow"):
        config.hook.pytest_deselected(items=list(filter(is_slow, items)))
        items[:] = [item for item in items if not is_slow(item)]
