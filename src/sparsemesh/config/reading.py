"""The options for reading users' files."""

from dataclasses import dataclass

from sparsemesh.config.option import Options, define_option


@dataclass(frozen=True, kw_only=True)
class ReadingOptions(Options):
    """Your own data"""

    data: str | None = define_option(
        None, "A directory with one file per node, or one file to split.", metavar="PATH"
    )
    target: str | None = define_option(
        None,
        "The response column. Otherwise the one named y, target or label, "
        "or the last of a file with no header.",
        metavar="NAME",
    )
    node_column: str | None = define_option(
        None, "The column that says which node holds each row of one file.", metavar="NAME"
    )
    threshold_column: str | None = define_option(
        None, "The known threshold of each sign, which gives the amplitude.", metavar="NAME"
    )
    split: str = define_option(
        "contiguous",
        "Otherwise, how its rows are dealt to the nodes: contiguous, random, sorted by the "
        "response, or dirichlet:ALPHA, where a small ALPHA gives each node few classes.",
        metavar="RULE",
    )
    drop: tuple[str, ...] = define_option((), "Columns to leave out.", metavar="NAME,...")
    keep: tuple[str, ...] = define_option(
        (), "A first column that is a feature, though it looks like row numbers.", metavar="NAME"
    )
    columns: tuple[str, ...] = define_option(
        (),
        "Names for the columns of a file with no header. Otherwise 1, 2, ...",
        metavar="NAME,...",
    )
    categorical: tuple[str, ...] = define_option(
        (), "Columns to one-hot encode although they hold numbers.", metavar="NAME,..."
    )
    unseen_levels: str = define_option(
        "refuse",
        "In prediction, a level that the fit did not have is an error, "
        "or zero in all one-hot features of its column.",
        choices=("refuse", "zero"),
    )
    positive_above: float | None = define_option(
        None, "Code responses above this as +1, and the rest as -1."
    )
    code_labels: bool = define_option(True, "Code a two-valued response as -1 and +1.")
    missing: str = define_option(
        "refuse",
        "Whether to drop rows with missing values, or use the network's column means.",
        choices=("refuse", "drop", "mean"),
    )
    format: str = define_option(
        "auto",
        "The files' format, where their extension does not tell.",
        choices=("auto", "csv", "xlsx", "parquet", "npz", "matlab", "libsvm"),
    )
    header: str = define_option(
        "auto", "Whether a table starts with its column names.", choices=("auto", "yes", "no")
    )
    decimal: str = define_option(
        "auto", "The decimal mark of numbers written as text.", choices=("auto", "point", "comma")
    )
    encoding: str = define_option("utf-8-sig", "The encoding of text tables.", metavar="NAME")
    sheet: str | None = define_option(None, "The sheet to read in a workbook.", metavar="NAME")
