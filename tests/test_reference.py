"""Each public name is in the reference, with its arguments, its result and an example that runs."""

import ast
import doctest
import inspect
import pkgutil
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import infogap
from infogap import bounds
from tests.report.synthetic import make_sweep

ROOT = Path(__file__).parents[1]
NAMES = [
    name
    for page in sorted((ROOT / "docs").glob("reference*.md"))
    for name in re.findall(r"^::: (\S+)", page.read_text(), re.MULTILINE)
]
# Users receive these and never build them, so they need no arguments and no example.
RECEIVED = {
    *("Bottleneck", "Certificate", "Complexity", "ExactLearner", "GapInterval", "GapLaw"),
    *("InputError", "Interval", "KernelDensityBrackets", "Law", "LawPlane", "Measurement"),
    *("Model", "Split", "StoreError", "Terms"),
}
each_called = pytest.mark.parametrize(
    "name", [name for name in NAMES if name.rpartition(".")[2] not in RECEIVED]
)


def section(text, title):
    found = re.search(rf"^{title}:\n((?:    .*\n?)+)", text, re.MULTILINE)
    return found[1] if found else ""


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """Three finished sweeps, and the data of the second."""
    folder, stored = tmp_path_factory.mktemp("examples"), ROOT / "tests" / "store"
    shutil.copytree(stored / "released", folder, dirs_exist_ok=True)
    shutil.copytree(stored / "format_1", folder / "outputs" / "demo")
    (folder / "out").rename(folder / "outputs" / "trial")
    make_sweep(folder / "outputs" / "digits", lambdas=[1e-3], seeds=[0])
    return folder


def test_every_public_name_is_in_the_reference():
    public = [f"infogap.{name}" for name in dir(infogap)]
    public += [f"infogap.bounds.{name}" for name in bounds.__all__]
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for module, names in re.findall(r"from (infogap\S*) import (.+)", page.read_text()):
            public += [f"{module}.{name}" for name in names.split(", ")]
    listed = [pkgutil.resolve_name(name) for name in NAMES]
    assert all(it.__doc__ for it in listed)
    found = {name: pkgutil.resolve_name(name) for name in public}
    assert not [name for name, it in found.items() if it not in listed and not inspect.ismodule(it)]


@each_called
def test_the_arguments_and_the_result_are_described_and_typed(name):
    thing = pkgutil.resolve_name(name)
    text, signature = inspect.getdoc(thing), inspect.signature(thing)
    heads = re.findall(r"^    (\S[^:\n]*):", section(text, "Args"), re.MULTILINE)
    described = [it.lstrip("*") for head in heads for it in head.split(", ")]
    assert sorted(described) == sorted(signature.parameters)
    if inspect.isfunction(thing) and signature.return_annotation is not None:
        # What stands before a colon on the first line would be shown as the result's type.
        assert re.match(r"[^:\n]+$", section(text, "Returns"), re.MULTILINE)
    # A config is nested plain values, whose type nothing can narrow.
    typed = re.sub(r"(dict|Mapping)\[str, (typing\.)?Any\]", "", written_types(thing))
    assert not re.search(r"\bAny\b", typed)


def written_types(thing):
    """As the source has them: NumPy's own aliases expand to types that hold Any."""
    (node,) = ast.parse(inspect.getsource(thing)).body
    if isinstance(node, ast.ClassDef):
        fields = [it for it in node.body if isinstance(it, ast.AnnAssign)]
        constructors = [it.args for it in node.body if getattr(it, "name", "") == "__init__"]
        return " ".join(map(ast.unparse, constructors or fields))
    return f"{ast.unparse(node.args)} {ast.unparse(node.returns)}"


@each_called
@pytest.mark.filterwarnings(  # what a stock Trainer says of its machine and of itself
    "ignore::lightning_fabric.utilities.warnings.PossibleUserWarning", "ignore:.*LeafSpec"
)
def test_the_example_prints_what_it_shows(name, home, monkeypatch):
    monkeypatch.chdir(home)
    thing = pkgutil.resolve_name(name)
    assumed = {"infogap": infogap, "np": np, "pd": pd, "torch": torch, thing.__name__: thing}
    test = doctest.DocTestParser().get_doctest(inspect.getdoc(thing), assumed, name, None, 0)
    assert any(example.want for example in test.examples)
    runner = doctest.DocTestRunner(None, False, doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        result = runner.run(test)
    assert (result.failed, result.attempted) == (0, len(test.examples))
