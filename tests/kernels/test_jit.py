"""Kernels' signatures and their cache, on kernels small enough to compile in a moment."""

import importlib
import logging
import os
import shutil
import subprocess
import sys
import tracemalloc
import weakref
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, NamedTuple

import llvmlite
import numba
import numpy as np
import pytest
from numba.core import event
from numpy.typing import NDArray

from rulewright.kernels.compiling import cache, jit, numba_internals
from rulewright.kernels.compiling.signatures import Array

PAIR = np.dtype([("column", np.int32), ("score", np.float64)], align=True)
Codes = Annotated[NDArray[np.uint16], Array(np.uint16, 2, readonly=True)]
Matrix = Annotated[NDArray[np.int32], Array(np.int32, 2)]
Pairs = Annotated[NDArray[np.void], Array(PAIR)]


class Scale(NamedTuple):
    factor: float
    offset: float


class Data(NamedTuple):
    codes: Codes
    scale: Scale
    negate: bool


@jit.kernel
def scaled(data: Data, row: int) -> float:
    value = data.codes[row, 0] * data.scale.factor + data.scale.offset
    return -value if data.negate else value


@jit.kernel
def fill(data: Data, pairs: Pairs, row: int = 1) -> tuple[Scale, int]:
    pairs[0].score = scaled(data, row)
    return data.scale, row


CODES = np.arange(6, dtype=np.uint16).reshape(3, 2)


def test_kernels_take_and_return_records():
    frozen, pairs = CODES.copy(), np.zeros(1, PAIR)
    frozen.flags.writeable = False
    for codes in (CODES, frozen):
        assert scaled(Data(codes, Scale(2, 0.5), True), row=2) == -8.5
    scale, row = fill(Data(CODES, Scale(3.0, 1.0), False), pairs)
    assert (scale.factor, row, pairs["score"][0]) == (3.0, 1, 7.0)


class Halves(NamedTuple):
    first: Matrix
    second: Matrix
    size: float


@jit.kernel
def halve(given: Matrix) -> tuple[Halves, list[Matrix]]:
    own = given.copy()
    return Halves(given[:1], given[1:], 2.0), [own[:1], own[1:], own[:0]]


def test_a_returned_array_keeps_its_memory_for_as_long_as_it_lives():
    given = np.arange(6, dtype=np.int32).reshape(3, 2).copy()
    rows, alive = given.tolist(), weakref.ref(given)
    halves, copies = halve(given)
    assert np.shares_memory(halves.second, given) and halves.size == 2
    del given
    assert [part.tolist() for part in halves[:2]] == [rows[:1], rows[1:]]
    assert [part.tolist() for part in copies] == [rows[:1], rows[1:], []]
    assert all(part.flags.writeable and part.dtype == np.int32 for part in (*halves[:2], *copies))
    assert alive() is not None
    del halves
    assert alive() is None


def test_results_do_not_leak():
    given = np.zeros((100_000, 2), np.int32)
    halve(given)
    tracemalloc.start()
    try:
        kept = halve(given)
        while_kept = tracemalloc.get_traced_memory()[0]
        del kept
        assert tracemalloc.get_traced_memory()[0] < given.nbytes <= while_kept
    finally:
        tracemalloc.stop()


def test_learning_refuses_a_numba_that_compiles_nothing():
    command = [sys.executable, "-m", "rulewright", "fit", "example:tic-tac-toe"]
    variables = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    done = subprocess.run(command, env=variables, capture_output=True, text=True)
    assert done.returncode == 2 and "NUMBA_DISABLE_JIT is set" in done.stderr


@pytest.mark.parametrize("codes", [CODES.astype(np.int16), CODES.T, CODES[::2], CODES[0], None])
def test_a_wrong_array_in_a_record_is_refused(codes):
    with pytest.raises(TypeError):
        scaled(Data(codes, Scale(1.0, 0.0), False), 0)


def test_a_kernel_cannot_write_to_a_read_only_parameter():
    @jit.kernel
    def clear(codes: Codes) -> None:
        codes[0, 0] = 0

    with pytest.raises(numba.TypingError):
        clear(CODES)


@pytest.mark.skipif(not numba.config.BOUNDSCHECK, reason="NUMBA_BOUNDSCHECK is not set")
def test_bounds_checks_reach_the_helpers():
    with pytest.raises(IndexError):
        scaled(Data(CODES[:2], Scale(1.0, 0.0), False), 2)


HELPER = """
from rulewright.kernels.compiling.jit import jit

@jit(allocates=False)
def step():
    return {}
"""
# Read from its second line, as Python 3.13 would for a misplaced function, it has an open quote.
KERNEL = """'''A docstring
of the kernel's module.
'''
from typing import NamedTuple
from rulewright.kernels.compiling.jit import kernel
from .deep.helper import step

class Place(NamedTuple):
    x: int

@kernel
def advance(place: Place) -> int:
    return place.x + step()
"""


class Installation:
    """A package of one kernel, whose helper is in a subfolder."""

    def __init__(self, root, name, caplog):
        self.root, self.name, self.caplog = root, name, caplog
        (self.package / "deep").mkdir(parents=True)
        (self.package / "__init__.py").write_text(KERNEL)
        self.edit_helper(1)

    @property
    def package(self):
        return self.root / self.name

    def edit_helper(self, step):
        (self.package / "deep" / "helper.py").write_text(HELPER.format(step))

    def run(self):
        """Import it afresh. Return the kernel's answer, and whether that needed compiling."""
        for module in [module for module in sys.modules if module.startswith(self.name)]:
            del sys.modules[module]
        cache.source_digest.cache_clear()
        jit._say_once.cache_clear()
        self.caplog.clear()
        with pytest.MonkeyPatch.context() as patch:
            patch.syspath_prepend(self.root)
            with event.install_recorder("numba:compile") as compilations:
                module = importlib.import_module(self.name)
                answer = module.advance(module.Place(10))
        return answer, bool(compilations.buffer)


@pytest.fixture
def installed(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    monkeypatch.setattr(logging.getLogger("rulewright"), "handlers", [caplog.handler])
    monkeypatch.setattr(logging.getLogger("rulewright"), "propagate", False)
    monkeypatch.setattr(cache.platformdirs, "user_cache_dir", lambda *_, **__: tmp_path / "home")
    return Installation(tmp_path / "site", f"tiny_{tmp_path.name}", caplog)


@pytest.fixture(params=["tried", "untried"])
def any_numba(request, monkeypatch):
    if request.param == "untried":
        monkeypatch.setattr(numba_internals, "TRIED", False)


own_cache = pytest.mark.skipif(not numba_internals.TRIED, reason="this numba uses its own cache")


def test_editing_a_helper_recompiles(installed, any_numba):
    assert installed.run() == (11, True)
    assert "happens once" in installed.caplog.text
    said = f"not tried with numba {numba.__version__}" in installed.caplog.text
    assert said != numba_internals.TRIED
    assert installed.run() == (11, False)
    assert not installed.caplog.text
    installed.edit_helper(2)
    assert installed.run() == (12, True)


@pytest.mark.parametrize("kept", [0, 0.5])
def test_a_truncated_file_is_replaced(installed, any_numba, kept):
    installed.run()
    for path in (installed.package / "__pycache__").iterdir():
        path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    assert [installed.run(), installed.run()] == [(11, True), (11, False)]


@own_cache
def test_a_changed_byte_is_noticed(installed):
    installed.run()
    (path,) = (installed.package / "__pycache__").iterdir()
    code = bytearray(path.read_bytes())
    code[len(code) // 3] ^= 1
    path.write_bytes(code)
    assert [installed.run(), installed.run()] == [(11, True), (11, False)]


def test_bounds_checks_have_entries_of_their_own(installed, any_numba, monkeypatch):
    for checked, compiles in [(None, True), (1, True), (None, False), (1, False)]:
        monkeypatch.setattr(numba.config, "BOUNDSCHECK", checked)
        assert installed.run() == (11, compiles)


@pytest.mark.parametrize("library", [llvmlite, np])
def test_another_release_of_a_library_compiles_anew(installed, any_numba, monkeypatch, library):
    installed.run()
    monkeypatch.setattr(library, "__version__", f"{library.__version__}.1")
    assert [installed.run(), installed.run()] == [(11, True), (11, False)]


def refuse_writing(monkeypatch):
    """As root ignores permissions, they are imitated."""

    def refuse(*_, **__):
        raise PermissionError

    monkeypatch.setattr(cache.Path, "write_bytes", refuse)
    monkeypatch.setattr(cache.tempfile, "TemporaryFile", refuse)


@own_cache
def test_a_copied_installation_serves_one_who_cannot_write(installed, tmp_path, monkeypatch):
    installed.run()
    installed.root = shutil.copytree(installed.root, tmp_path / "copy", copy_function=shutil.copy)
    shutil.rmtree(tmp_path / "site")
    refuse_writing(monkeypatch)
    assert installed.run() == (11, False)
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "empty"))
    assert installed.run() == (11, False)


def test_the_notice_is_true_when_nothing_can_be_cached(installed, any_numba, monkeypatch):
    refuse_writing(monkeypatch)
    assert installed.run() == (11, True)
    (notice,) = installed.caplog.messages
    assert "every run" in notice and "NUMBA_CACHE_DIR" in notice


@own_cache
def test_the_users_folder_stands_in_for_the_packages(installed, tmp_path):
    (installed.package / "__pycache__").touch()
    assert [installed.run(), installed.run()] == [(11, True), (11, False)]
    assert len(list((tmp_path / "home").iterdir())) == 1


def test_writers_share_a_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    entry, codes = cache.CacheEntry(refuse_writing, ""), [bytes([i]) * 200_000 for i in range(40)]
    with ThreadPoolExecutor(4) as pool:
        read = list(pool.map(lambda code: entry.write("cpu", code) and entry.read("cpu"), codes))
    assert set(read) <= set(codes) and entry.read("another cpu") is None
    assert len(list((tmp_path / "rulewright").iterdir())) == 1


def test_all_kernels_can_be_compiled_ahead_of_their_use(installed, monkeypatch):
    monkeypatch.syspath_prepend(installed.root)
    importlib.import_module(installed.name)
    jit.load_kernels(installed.name)
    assert installed.run() == (11, False)
