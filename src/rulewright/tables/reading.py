"""Read a file into a polars frame."""

from collections.abc import Mapping, Sequence

import polars as pl

from rulewright.errors import RulewrightError, notify
from rulewright.files import PathLike
from rulewright.tables.cells import Spelling
from rulewright.tables.gathering import Gathered
from rulewright.tables.judging import judge
from rulewright.tables.memory import check_memory
from rulewright.tables.opening import open_source
from rulewright.tables.options import ReadOptions, find_column
from rulewright.tables.source import Source


def read_table(
    source: PathLike,
    *,
    target: str | None = None,
    categorical: Sequence[str] = (),
    numeric: Sequence[str] = (),
    ordered: Mapping[str, Sequence[str]] | None = None,
    ignore: Sequence[str] = (),
    missing: Sequence[str] = (),
    not_missing: Sequence[str] = (),
    exact_text: bool = False,
    decimal: str | None = None,
    date_order: str | None = None,
    delimiter: str | None = None,
    encoding: str | None = None,
    sheet: str | int | None = None,
    header: bool | None = None,
    skip_rows: int | None = None,
    weight_column: str | None = None,
) -> pl.DataFrame:
    """Read a CSV, TSV, Parquet, Excel or ARFF file, "-" for standard input, or "example:NAME".

    Layout and types are worked out from the file. Where it is ambiguous, the error names a
    command-line flag; the argument of the same name (`date_order` for --date-order) settles it.

    The `target`, by default the last column, keeps labels such as yes and no as text.
    An ARFF file's row weights are added as a column only if `weight_column` names one.
    """
    options = ReadOptions(
        delimiter=delimiter,
        encoding=encoding,
        sheet=sheet,
        header=header,
        skip_rows=skip_rows,
        decimal=decimal,
        date_order=date_order,
        missing=_texts(missing),
        not_missing=_texts(not_missing),
        exact_text=exact_text,
        categorical=_texts(categorical),
        numeric=_texts(numeric),
        ordered=ordered or {},
        ignore=_texts(ignore),
    )
    with open_source(source, options) as opened:
        options = options.resolved(opened.names)
        check_frame_fits(opened)
        gathered = Gathered(opened, [name for name in opened.names if name not in options.ignore])
        names = gathered.names
        labels = names[-1:] if target is None else [find_column(target, names, "the target")]
        spelling = Spelling(opened, options)
        typed = dict(
            spelling.in_two_rounds(
                lambda name: judge(gathered.cells(name), spelling, keep_words=name in labels), names
            )
        )
    for doubt in spelling.doubts():
        notify(doubt)
    return pl.DataFrame({name: typed[name] for name in names} | _weights(gathered, weight_column))


def _texts(given: object) -> list[str]:
    several = isinstance(given, list | tuple | set | frozenset)
    return list(map(str, given if several else [given]))  # type: ignore[call-overload]


def check_frame_fits(source: Source) -> None:
    check_memory(
        10 * source.n_rows * len(source.names),
        f"Holding {source.name} as a frame",
        "Read a sample of it, or use `rulewright fit`, which goes through a file in batches.",
    )


def _weights(gathered: Gathered, name: str | None) -> dict[str, pl.Series]:
    if name is None:
        if gathered.weights is not None:
            notify(
                "The file gives its rows weights, which are not in the frame. To use them, pass "
                "weight_column='weight', and give that column to fit as sample_weight."
            )
        return {}
    if name in gathered.names:
        raise RulewrightError(f"The file has a column {name!r}. Choose another weight_column.")
    weights = [1.0] * len(gathered.lines) if gathered.weights is None else gathered.weights
    return {name: pl.Series(weights)}
