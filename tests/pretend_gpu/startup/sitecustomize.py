"""Python runs this as it starts. It installs the stand-in's kernels once PyTorch is imported."""

import sys
from importlib import import_module
from importlib.machinery import PathFinder
from importlib.util import module_from_spec
from pathlib import Path


def _install():
    if "pretend_gpu" not in sys.modules:  # without putting the tests' other modules on the path
        spec = PathFinder.find_spec("pretend_gpu", [str(Path(__file__).parents[2])])
        sys.modules[spec.name] = module_from_spec(spec)
        spec.loader.exec_module(sys.modules[spec.name])
    import_module("pretend_gpu.kernels").install()


class _AfterTorch:
    @staticmethod
    def find_spec(name, path=None, target=None):
        if name != "torch":
            return None
        spec = PathFinder.find_spec(name)
        load = spec.loader.exec_module

        def load_and_install(module):
            load(module)
            _install()

        spec.loader.exec_module = load_and_install
        return spec


sys.meta_path.insert(0, _AfterTorch)
