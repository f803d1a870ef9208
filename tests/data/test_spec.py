import json
import subprocess
import sys
from dataclasses import asdict

import pytest

from infogap.data.shift_text import parse_shift
from infogap.data.spec import DataSpec
from infogap.errors import InputError


def test_checking_imports_nothing_heavy():
    code = "import sys, infogap.data.spec; print({'torch', 'numpy', 'pandas'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_a_spec_survives_json(spec):
    original = spec("mnist", test_size=0.5, train_size="all", shifts=["rotate:30+noise"])
    original.check()
    assert DataSpec(**json.loads(json.dumps(asdict(original)))) == original


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"test_size": 0}, "test_size"),
        ({"test_size": "all"}, "test_size"),
        ({"test_size": 2.5}, "test_size"),
        ({"val_size": 1.0}, "val_size"),
        ({"val_size": True}, "val_size"),
        ({"val_size": -1}, "val_size"),
        ({"train_size": float("nan")}, "train_size.*or all"),
        ({"shifts": "clean"}, "shifts must be a list"),
        ({"shifts": []}, "shifts must be a list"),
        ({"shifts": ["rotat"]}, "no shift 'rotat'. Choose from blur, class_balance, clean"),
        ({"shifts": ["rotate+"]}, "no shift ''"),
        ({"shifts": ["rotate:181"]}, "rotate must be a number from 0 to 180"),
        ({"shifts": ["noise:nan"]}, "noise must be a number"),
        ({"shifts": ["noise:much"]}, "not 'much'"),
        ({"shifts": ["clean:1"]}, "takes no strength"),
        ({"shifts": ["rotate", "rotate:45.0"]}, "are the same"),
        ({"dataset": {"shifted": "file"}}, "names to paths"),
        ({"dataset": {"shifted": {"noise": "."}}}, "already a shift"),
        ({"dataset": {"shifted": {"a+b": "."}}}, "letters, digits"),
        ({"dataset": {"shifted": {"far": "no/such"}}}, "dataset.shifted.far: no/such does not"),
        ({"dataset": {"shifted": {"far": "."}}, "shifts": ["noise+far"]}, "comes first"),
        ({"cifar10_copy": "no/such"}, "cifar10_copy"),
        ({"data_dir": __file__}, "data_dir must be a folder"),
    ],
)
def test_a_wrong_setting_gets_one_line(spec, settings, message):
    with pytest.raises(InputError, match=message) as caught:
        spec("cifar10", **settings).check()
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize(
    ("name", "path", "settings", "message"),
    [
        ("folder", None, {}, "needs dataset.path"),
        ("arrays", "no/such.npz", {}, "does not exist"),
        ("folder", __file__, {}, "must be a folder"),
        ("table", ".", {"label": "y"}, "must be a file"),
        ("table", __file__, {}, "needs dataset.label"),
        ("table", __file__, {"label": "y", "decimal": "dot"}, "point or comma"),
        ("table", __file__, {"label": "y", "encoding": "klingon"}, "dataset.encoding"),
        ("folder", ".", {"image_size": [3, 0]}, "dataset.image_size"),
        ("folder", ".", {"image_size": 10_000}, "past the limit"),
        ("folder", ".", {"group": "(a"}, "no regular expression"),
    ],
)
def test_a_wrong_source_setting_is_named(spec, name, path, settings, message):
    with pytest.raises(InputError, match=message):
        spec(name, path, settings).check()


def test_an_image_shift_is_refused_for_a_table_before_it_is_read(spec):
    with pytest.raises(
        InputError, match=r"blur does not suit a table.*class_balance, clean, noise"
    ):
        spec("table", __file__, {"label": "y"}, shifts=["noise+blur"]).check()


def test_an_exponent_does_not_compose(definitions):
    steps = parse_shift("rotate:1e+1 + noise", definitions).steps
    assert [(step.name, step.strength) for step in steps] == [("rotate", 10), ("noise", 0.1)]


@pytest.mark.parametrize(
    "fault", [{"_target_": None}, {"strength": "a"}, {"range": [1]}, {"suits": "images"}]
)
def test_a_wrong_definition_names_its_file(fault):
    with pytest.raises(InputError, match=r"shift/mine\.yaml needs"):
        parse_shift("mine", {"mine": {"_target_": "a.b", **fault}})
