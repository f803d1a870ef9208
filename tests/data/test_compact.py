from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from fits import MEMBERS, X, assert_same, recipe

from infogap.data.compact import CompactRows
from infogap.training.fit import fit
from infogap.training.recipe import Data
from infogap.training.trial import footprint


@pytest.fixture
def sets(load, tmp_path, monkeypatch):
    """One training set, as a tensor and as compact rows."""
    random = np.random.default_rng(0)
    shops = [f"shop {it}" if it else "" for it in random.integers(0, 40, 300)]
    price = np.where(random.random(300) < 0.1, np.nan, random.normal(size=300))
    frame = pd.DataFrame({"shop": shops, "price": price, "y": random.integers(0, 2, 300)})
    frame.to_csv(tmp_path / "a.csv", index=False)
    dense = load("table", tmp_path / "a.csv", {"label": "y"}).training_set([0])
    monkeypatch.setattr("infogap.data.part.LARGEST_DENSE", 1000)
    data = load("table", tmp_path / "a.csv", {"label": "y"})
    rows = frame.iloc[data.training_samples(0)]
    expected = pd.get_dummies(rows.shop, prefix="shop", prefix_sep="=", dtype="float32")
    features = data.description()["features"]
    names = [name for name in features if name.startswith("shop=")]
    np.testing.assert_array_equal(dense[0][:, list(map(features.index, names))], expected[names])
    return dense, data.training_set([0])


def test_compact_rows_are_the_one_hot_rows(sets):
    (dense, *_), (compact, *_) = sets
    assert isinstance(compact, CompactRows)
    assert compact.values.shape == (len(dense), 4)
    assert torch.equal(compact[torch.arange(len(dense))], dense)


@pytest.mark.parametrize(("encoder", "stock"), [("vae", None), ("rbm", None), ("vae", "asked for")])
def test_compact_rows_train_as_the_tensor_does(encoder, stock):
    values, places = X.flatten(1).topk(3)
    compact, plan = CompactRows(places, values, 16), recipe(f"encoder={encoder}")
    size = replace(footprint(plan, X), needs_stock=stock)
    [found], [expected] = (fit(plan, size, Data(x), MEMBERS[1:2]) for x in (compact, compact[:]))
    assert_same(found.model, expected.model)
