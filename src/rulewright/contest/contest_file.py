"""The TOML file that describes a whole contest. Its keys are the arguments of `compare`."""

import os
import sys
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rulewright.contest.options import NAMES
from rulewright.errors import RulewrightError, check_choice


def _is_contest_file(source: object) -> bool:
    return isinstance(source, str | os.PathLike) and Path(source).suffix.lower() == ".toml"


def with_contest_file(given: dict[str, Any]) -> dict[str, Any]:
    """If `given["data"]` names a contest file, fill in from it whatever else was not given."""
    data = given.get("data")
    sources: Sequence[Any] = data if isinstance(data, list | tuple) else [data]
    files = [source for source in sources if _is_contest_file(source)]
    if not files:
        return given
    if len(files) > 1:
        raise RulewrightError("A contest has one TOML file. Run the others separately.")
    overrides = {key: value for key, value in given.items() if key != "data"}
    if others := [source for source in sources if not _is_contest_file(source)]:
        overrides["data"] = others
    return _read(Path(files[0])) | overrides


def _read(path: Path) -> dict[str, Any]:
    try:
        described = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise RulewrightError(f"Cannot read {path}: {error.strerror}. Check its name.") from error
    except ValueError as error:
        raise RulewrightError(f"{path} is not valid TOML: {error}. Mend it there.") from error
    for key in described:
        check_choice(f"key in {path.name}", key, ("data", "contestants", *NAMES))
    for key, read in (("data", _beside), ("ledger", _path_beside)):
        if key in described:
            described[key] = read(path, described[key])
    described["contestants"] = _with_nones(described.get("contestants", []))
    # An estimator's module may lie beside the file. Last on the path, it can hide no library.
    if (folder := str(path.resolve().parent)) not in sys.path:
        sys.path.append(folder)
    return described


def _beside(file: Path, source: Any) -> Any:
    """Paths start from the file's folder, so that the contest runs from anywhere."""
    if isinstance(source, list):
        return [_beside(file, item) for item in source]
    if isinstance(source, dict):
        return {name: _beside(file, item) for name, item in source.items()}
    if isinstance(source, str) and (source == "-" or source.startswith("example:")):
        return source
    return _path_beside(file, source)


def _path_beside(file: Path, source: Any) -> Path:
    if not isinstance(source, str):
        raise RulewrightError(f"{file} has {source!r} where a path belongs. Give one, in quotes.")
    return file.parent / Path(source).expanduser()


def _with_nones(value: Any) -> Any:
    """TOML has no null."""
    if isinstance(value, list):
        return list(map(_with_nones, value))
    if isinstance(value, dict):
        return {key: _with_nones(item) for key, item in value.items()}
    return None if value == "None" else value
