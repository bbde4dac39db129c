"""Deciding whether a command may write a file."""

from pathlib import Path

from rulewright.errors import RulewrightError
from rulewright.files import PathLike, check_output

_OTHER_SUFFIXES = (
    ".csv",
    ".tsv",
    ".parquet",
    ".xlsx",
    ".xls",
    ".arff",
    ".gz",
    ".sql",
    ".py",
    ".pmml",
    ".xml",
    ".html",
)


def check_model_path(path: PathLike, *inputs: PathLike | None) -> None:
    """Refuse an --out that is named as a table or an export, is an input, or cannot be written."""
    if str(path) == "-" or Path(path).suffix.lower() in _OTHER_SUFFIXES:
        raise RulewrightError(
            f"Cannot save a model as {path}. Name a .json or .rules file. "
            "`rulewright export` writes the other formats."
        )
    check_output(path, *inputs)
