import msgpack
import pytest

from sparsemesh.config.reading import ReadingOptions
from sparsemesh.data.description import TableDescription, describe_table
from sparsemesh.data.discover import find_node_files
from sparsemesh.data.read import read_table
from sparsemesh.data.schema import Schema, apply_schema, build_schema


def round_trip(value):
    return msgpack.unpackb(msgpack.packb(value))


@pytest.fixture
def write_file(tmp_path):
    def write_file(text, name="site.csv"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / name

    return write_file


@pytest.fixture
def build_shards():
    """Return the schema and the shards, with every message passed through msgpack."""

    def build_shards(tables):
        descriptions = {
            node: TableDescription(*round_trip(describe_table(table)))
            for node, table in tables.items()
        }
        schema = Schema(*round_trip(list(build_schema(descriptions))))
        return schema, {node: apply_schema(table, schema) for node, table in tables.items()}

    return build_shards


@pytest.fixture
def read_directory(tmp_path, build_shards):
    def read_directory(directory=tmp_path, **options):
        reading = ReadingOptions(**options)
        return build_shards(
            {node: read_table(path, reading) for node, path in find_node_files(directory).items()}
        )

    return read_directory
