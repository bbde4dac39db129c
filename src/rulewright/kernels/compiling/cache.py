"""Machine code on disk: one file for each compiled function, named by all that it depends on.

No path or time is part of a name, so an installation can be copied with its cache. A file is
written whole or not at all, and carries a checksum, so processes can share a folder.
"""

import hashlib
import inspect
import sys
import tempfile
import uuid
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
import platformdirs

_KERNELS = Path(__file__).parents[1]
_CHECKSUM_SIZE = hashlib.sha256().digest_size


@cache
def source_digest(folder: Path) -> str:
    """Digest every source in a folder, as a kernel holds a copy of each helper that it calls."""
    sources = {path.relative_to(folder).as_posix(): path for path in folder.rglob("*.py")}
    return _digest([(name, sources[name].read_bytes()) for name in sorted(sources)])


def _digest(parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:20]


class CacheEntry:
    """The place of one function's machine code."""

    def __init__(self, function: Callable[..., Any], signature: object) -> None:
        folder = Path(inspect.getfile(function)).parent
        package = _KERNELS if folder.is_relative_to(_KERNELS) else folder
        self.name = function.__qualname__.rpartition(".")[2]
        self.key = _digest(
            (
                (source_digest(package), source_digest(_KERNELS)),
                (function.__module__, function.__qualname__, str(signature)),
                (sys.implementation.cache_tag, getattr(sys, "abiflags", "")),
                (numba.__version__, llvmlite.__version__, np.__version__),
                bool(numba.config.BOUNDSCHECK),
            )
        )
        chosen = [Path(numba.config.CACHE_DIR, "rulewright")] if numba.config.CACHE_DIR else []
        own = Path(platformdirs.user_cache_dir("rulewright", appauthor=False))
        # Without a home, the user's folder is a relative path that starts with a tilde.
        self.folders = [*chosen, package / "__pycache__", *([own] if own.is_absolute() else [])]

    def read(self, cpu: object) -> bytes | None:
        """Return the first sound copy in any of the folders, be it writable or not."""
        for folder in self.folders:
            with suppress(OSError):
                stored = (folder / self._file_name(cpu)).read_bytes()
                checksum, code = stored[:_CHECKSUM_SIZE], stored[_CHECKSUM_SIZE:]
                if hashlib.sha256(code).digest() == checksum:
                    return code
        return None

    def write(self, cpu: object, code: bytes) -> bool:
        """Store the code in the first folder that takes it. Return whether one did."""
        for folder in self.folders:
            partial = folder / f"{uuid.uuid4().hex}.partial"
            try:
                folder.mkdir(parents=True, exist_ok=True)
                partial.write_bytes(hashlib.sha256(code).digest() + code)
                partial.replace(folder / self._file_name(cpu))
            except OSError:
                continue
            finally:
                with suppress(OSError):
                    partial.unlink()
            return True
        return False

    def is_writable(self) -> bool:
        for folder in self.folders:
            with suppress(OSError):
                folder.mkdir(parents=True, exist_ok=True)
                tempfile.TemporaryFile(dir=folder).close()
                return True
        return False

    def _file_name(self, cpu: object) -> str:
        return f"{self.name}-{_digest((self.key, cpu))}.kernel"
