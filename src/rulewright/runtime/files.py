"""Writing files so that a failure leaves the old one whole."""

import os
import re
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

from rulewright.runtime.errors import RulewrightError

PathLike = str | os.PathLike[str]

# By its words, as polars and NumPy report it without a number.
_FULL = re.compile(
    r"No space left|not enough space|quota exceeded|File too large|\d+ requested and \d+ written",
    re.IGNORECASE,
)


# What a process that is ended by a signal must remove, as it runs no `finally` block.
_temporary: set[Path] = set()


class DiskFullError(RulewrightError, OSError):
    """A file could not be written for lack of room."""


@contextmanager
def naming_full_disk(what: object, *, temporary: bool = False) -> Iterator[None]:
    """Say which file was being written, which the system's own error does not."""
    try:
        yield
    except RulewrightError:
        raise
    except Exception as error:
        if not _FULL.search(str(error)):
            raise
        where = f" in {tempfile.gettempdir()}" if temporary else ""
        cure = "set TMPDIR to another folder" if temporary else "write to another disk"
        raise DiskFullError(
            f"Cannot write {what}{where}: there is no space left. Free some, or {cure}."
        ) from None


def check_writable(path: PathLike) -> None:
    """Refuse a path that cannot be written, so that long work is not lost at its end."""
    target = Path(path)
    if target.is_dir():
        raise RulewrightError(f"Cannot write {target}: it is a folder. Give a file name.")
    if not target.parent.is_dir():
        raise RulewrightError(
            f"Cannot write {target}: the folder {target.parent} does not exist. Create it first."
        )
    is_device = target.exists() and not target.is_file()
    if not is_device and not os.access(target.resolve().parent, os.W_OK):
        raise RulewrightError(f"Cannot write {target}: its folder is read-only. Choose another.")


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` if the block succeeds."""
    check_writable(path)
    is_device = Path(path).exists() and not Path(path).is_file()  # Written to, never replaced.
    with naming_full_disk(path), nullcontext(Path(path)) if is_device else _beside(path) as scratch:
        try:
            yield scratch
        except Exception as error:
            # All that polars says if a Parquet footer does not fit. In reading it means damage.
            if isinstance(error, RulewrightError) or "thrift: transport error" not in str(error):
                raise
            raise OSError("No space left") from error


@contextmanager
def replacing_files(folder: Path, names: str) -> Iterator[Path]:
    """Yield an empty folder, whose files replace all those in `folder` that match `names`."""
    if not any(folder.glob("*")):
        yield folder
        return
    scratch = _scratch_in(folder)
    try:
        scratch.mkdir()
        yield scratch
        # In these orders, a marker such as _SUCCESS goes first and comes last.
        for old in sorted(folder.iterdir()):
            if re.fullmatch(names, old.name):
                old.unlink()
        for new in sorted(scratch.iterdir(), reverse=True):
            new.replace(folder / new.name)
    finally:
        remove_temporary(scratch)


def _scratch_in(folder: Path) -> Path:
    # Not with the output's suffix, or a glob would take what a killed process leaves for data.
    scratch = folder / f".{uuid.uuid4().hex}.partial"
    _temporary.add(scratch)
    return scratch


@contextmanager
def _beside(path: PathLike) -> Iterator[Path]:
    target = Path(path).resolve()
    scratch = _scratch_in(target.parent)
    try:
        try:
            scratch.touch()
        except OSError as error:
            raise RulewrightError(
                f"Cannot write {path}: {error.strerror}. Choose another folder."
            ) from error
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        if target.exists():
            shutil.copymode(target, scratch)
        scratch.replace(target)
    finally:
        remove_temporary(scratch)


def make_temporary_folder() -> Path:
    """Return a new folder, which is the caller's to give to `remove_temporary`."""
    folder = Path(tempfile.gettempdir(), f"rulewright-{uuid.uuid4().hex}")
    _temporary.add(folder)  # First, so that there is no moment at which a signal would miss it.
    folder.mkdir(mode=0o700)
    return folder


@contextmanager
def temporary_folder() -> Iterator[Path]:
    folder = make_temporary_folder()
    try:
        yield folder
    finally:
        remove_temporary(folder)


def remove_temporary(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        with suppress(OSError):
            path.unlink()
    _temporary.discard(path)


def remove_all_temporary() -> None:
    # Another thread may still be writing into a folder, so a second pass takes what the first left.
    for path in list(_temporary) * 2:
        remove_temporary(path)


def write_text(path: PathLike, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="\n")
