"""`python -m rulewright.kernels`: fill the cache, so that no later fit has to compile."""

import pkgutil
from importlib import import_module
from pathlib import Path

from rulewright.heuristics import NAMES
from rulewright.kernels.compiling.jit import load_kernels
from rulewright.kernels.core.heuristic import compile_heuristic


def compile_all() -> None:
    for module in pkgutil.walk_packages([str(Path(__file__).parent)], "rulewright.kernels."):
        import_module(module.name)
    load_kernels()
    for name in NAMES:
        compile_heuristic(name)


if __name__ == "__main__":
    compile_all()
