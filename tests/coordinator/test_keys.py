import stat

import pytest
from click.testing import CliRunner

from sparsemesh.cli import coordinator, keys, node
from sparsemesh.errors import InputError
from sparsemesh.node.keyring import (
    COORDINATOR,
    SECRET_KEY_FILE,
    TRUSTED_KEYS_FILE,
    Keyring,
    format_party_name,
    make_keys,
)


def invoke_command(module, *arguments):
    arguments = list(map(str, arguments))
    runner = CliRunner()
    return runner.invoke(module.command, arguments, standalone_mode=False, catch_exceptions=False)


@pytest.fixture
def key_directory(tmp_path):
    make_keys(tmp_path / "keys", [COORDINATOR, "node-0", "node-1"])
    return tmp_path / "keys"


def test_keys_are_private_and_each_directory_has_one_secret(key_directory):
    assert {stat.S_IMODE(path.stat().st_mode) for path in key_directory.glob("*")} == {0o700}
    assert {stat.S_IMODE(path.stat().st_mode) for path in key_directory.glob("*/*")} == {0o600}
    secret = Keyring.from_directory(key_directory, "node-0").key_pair.secret
    files_with_secret = [path for path in key_directory.glob("*/*") if secret in path.read_text()]
    assert files_with_secret == [key_directory / "node-0" / SECRET_KEY_FILE]


def test_adding_a_node_keeps_the_other_keys(key_directory):
    before = Keyring.from_directory(key_directory, COORDINATOR)
    invoke_command(keys, key_directory, "--id=../a b")
    after = Keyring.from_directory(key_directory, COORDINATOR)
    assert after.key_pair == before.key_pair
    assert before.trusted_keys.items() < after.trusted_keys.items()
    assert after.node_ids == ["0", "1", "../a b"]
    assert (key_directory / format_party_name("../a b")).parent == key_directory


def test_sites_exchange_only_public_keys(tmp_path):
    coordinator_root, site_root = tmp_path / "coordinator", tmp_path / "site"
    coordinator_line = invoke_command(keys, coordinator_root).output
    site_line = invoke_command(keys, site_root, "--id=north", "--no-coordinator").output
    (coordinator_root / COORDINATOR / TRUSTED_KEYS_FILE).write_text(site_line)
    (site_root / "node-north" / TRUSTED_KEYS_FILE).write_text(coordinator_line)
    coordinator_keyring = Keyring.from_directory(coordinator_root, COORDINATOR)
    site_keyring = Keyring.from_directory(site_root, "node-north")
    assert coordinator_keyring.get_public_key("node-north") == site_keyring.key_pair.public
    assert site_keyring.get_public_key(COORDINATOR) == coordinator_keyring.key_pair.public
    assert site_keyring.key_pair.secret not in site_line


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (lambda directory: (directory / SECRET_KEY_FILE).chmod(0o644), "secret.key: other users"),
        (
            lambda directory: (directory / SECRET_KEY_FILE).write_text("~" * 40),
            "secret.key: is not a key",
        ),
        (lambda directory: (directory / SECRET_KEY_FILE).unlink(), "secret.key: No such file"),
        (
            lambda directory: (directory / TRUSTED_KEYS_FILE).write_text("\nnode-0 short"),
            "trusted.keys, line 2",
        ),
        (
            lambda directory: (directory / TRUSTED_KEYS_FILE).write_text(
                f"node-0 {'0' * 40}\nnode-1 {'0' * 40}"
            ),
            "two",
        ),
    ],
)
def test_bad_key_files_are_named(key_directory, corrupt, message):
    corrupt(key_directory / COORDINATOR)
    with pytest.raises(InputError, match=message):
        Keyring.from_directory(key_directory, COORDINATOR)


def test_encryption_is_never_left_off_by_omission():
    for module, arguments in ((coordinator, []), (node, ["--id=0"])):
        with pytest.raises(InputError, match=r"either --keys DIR.* or --insecure"):
            invoke_command(module, *arguments)


def test_a_node_without_a_trusted_key_is_named(key_directory):
    with pytest.raises(InputError, match="has no key for node-2"):
        invoke_command(coordinator, f"--keys={key_directory}", "--nodes=3")


@pytest.mark.parametrize("module", [coordinator, node])
def test_the_default_address_is_loopback(module):
    (bind,) = (param for param in module.command.params if param.name == "bind")
    assert bind.default.startswith("127.0.0.1:")


def test_keys_for_named_nodes_suggest_own_data(tmp_path):
    invoke_command(keys, tmp_path, "--id=a", "--id=b", "--id=c")
    with pytest.raises(InputError, match=r"'a', 'b', 'c'.*--own-data"):
        invoke_command(coordinator, f"--keys={tmp_path}")
