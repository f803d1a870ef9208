"""Flat images with a table of labels, in the layouts that people publish."""

import numpy as np
import pandas as pd
import pytest

from infogap.errors import InputError

COUNT = 20
BREEDS = ["pug", "collie"] * (COUNT // 2)


@pytest.fixture
def dogs(tmp_path, save_image, load):
    """Image i is all of the level i, and the table's rows are in the reverse order."""

    def make(file="train/{:03}.png", cell="{:03}", table="labels.csv", more=None, **dataset):
        for index in range(COUNT):
            name = file(index) if callable(file) else file.format(index)
            save_image(tmp_path / "dogs" / name, np.full((6, 6), index, np.uint8))
        columns = {"id": list(map(cell.format, range(COUNT))), "breed": BREEDS} | (more or {})
        frame = pd.DataFrame(columns)[::-1]
        (frame.to_excel if table.endswith("xlsx") else frame.to_csv)(tmp_path / table, index=False)
        return read(table, **dataset)

    def read(table="labels.csv", **dataset):
        settings = {"labels": str(tmp_path / table), "label": "breed"} | dataset
        return load("folder", tmp_path / "dogs", settings, val_size=0, shifts=["clean"])

    make.again = read
    return make


def levels(data):
    """Each image's class, by its level."""
    pairs = [data.training_set([0])[:2], *data.test_sets[0].batches()]
    x, y = (np.concatenate(it) for it in zip(*pairs, strict=True))
    return {round(255 * it.max()): data.classes[label] for it, label in zip(x, y, strict=True)}


@pytest.mark.parametrize(
    ("file", "cell", "table"),
    [
        ("train/{:03}.png", "{:03}", "labels.csv"),
        ("train/{:03}.png", "{}", "labels.xlsx"),
        ("{}.PNG", "{}", "labels.csv"),
        ("dog.{}.png", "dog.{}", "labels.csv"),
        ("images/a {}.png", "a {}.png", "labels.csv"),
        ("case{}/view.png", "case{}/view.png", "labels.csv"),
        ("images/{}.png", "./images/{}.png", "labels.csv"),
        ("{}.png", "dogs/{}.png", "labels.csv"),
        ("images/{}.png", "C:\\data\\images\\{}.png", "labels.csv"),
    ],
)
def test_every_image_gets_its_own_rows_label(dogs, file, cell, table):
    assert levels(dogs(file, cell, table)) == dict(enumerate(BREEDS))


def test_a_table_without_a_header(dogs, tmp_path):
    dogs()
    (tmp_path / "list.txt").write_text("".join(f"{i:03}\t{it}\n" for i, it in enumerate(BREEDS)))
    data = dogs.again("list.txt", header=False, label=2, file_column=1)
    assert levels(data) == dict(enumerate(BREEDS))


@pytest.mark.parametrize("setting", [{"header": False}, {"encoding": "cp1252"}, {"sheet": "a"}])
def test_a_setting_that_a_parquet_table_cannot_obey_is_refused(dogs, setting):
    with pytest.raises(InputError, match=f"dataset.{next(iter(setting))}.* does not suit"):
        dogs(table="labels.parquet", **setting)


def test_folders_named_for_splits_are_the_splits(dogs):
    data = dogs(lambda index: f"{'test' if index < 6 else 'train'}/{index:03}.png")
    assert sorted(data.test_sets[0].samples) == [f"test/{index:03}.png" for index in range(6)]


def test_a_column_gives_the_groups(dogs):
    data = dogs(more={"owner": [f"o{index // 4}" for index in range(COUNT)]}, group="owner")
    tested = {int(name[6:9]) // 4 for name in data.test_sets[0].samples}
    assert not tested & {int(name[6:9]) // 4 for name in data.training_samples(0)}
    assert data.test_sets[0].groups is not None


def test_row_numbers_that_look_like_ids_make_the_user_choose(dogs):
    with pytest.raises(InputError, match=r"Set dataset\.file_column"):
        dogs(more={"row": range(COUNT, 0, -1)})
    assert levels(dogs.again(file_column="id")) == dict(enumerate(BREEDS))


def test_images_with_no_row_are_left_out_only_as_a_whole_folder_or_if_asked(
    dogs, tmp_path, save_image
):
    blank = np.full((6, 6), 99, np.uint8)
    save_image(tmp_path / "dogs" / "test" / "new.png", blank)
    assert any("left out: 'test/new.png'" in note for note in dogs().notes)
    save_image(tmp_path / "dogs" / "train" / "stray.png", blank)
    with pytest.raises(InputError, match=r"no row for 'train/stray\.png'"):
        dogs.again()
    assert len(levels(dogs.again(missing_label="drop"))) == COUNT


def test_a_second_table_is_a_further_test_set(dogs, tmp_path, save_image):
    for name in "xy":
        save_image(tmp_path / "dogs" / "later" / f"{name}.png", np.zeros((6, 6), np.uint8))
    (tmp_path / "later.csv").write_text("breed,photo\npug,x\ncollie,y\n")
    data = dogs(shifted={"later": str(tmp_path / "later.csv")})
    later = data.test_sets[1]
    found = {name: data.classes[y] for name, y in zip(later.samples, later.labels, strict=True)}
    assert found == {"later/x.png": "pug", "later/y.png": "collie"}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("777,pug", "no image for '777'"),
        ("000,collie", "more than one label or group to 'train/000.png'"),
        ("000,", "has no value"),
        ("test/000.png,pug", "no image for 'test/000.png'"),
    ],
)
def test_a_wrong_row_stops_the_run(dogs, tmp_path, line, message):
    dogs()
    with (tmp_path / "labels.csv").open("a") as file:
        file.write(line + "\n")
    with pytest.raises(InputError, match=message):
        dogs.again()


def test_an_id_of_two_images_stops_the_run(dogs, tmp_path, save_image):
    save_image(tmp_path / "dogs" / "test" / "000.png", np.zeros((6, 6), np.uint8))
    with pytest.raises(InputError, match="could be any of"):
        dogs()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"cell": "other{}"}, "No column of"),
        ({"labels": None}, "dataset.label needs dataset.labels"),
        ({"label": None}, "dataset.labels needs dataset.label"),
        ({"label": "bread"}, "bread"),
        ({"class_level": 1}, "does not apply"),
        ({"sheet": "first"}, "no spreadsheet"),
    ],
)
def test_wrong_settings_are_refused(dogs, settings, message):
    with pytest.raises(InputError, match=message):
        dogs(**settings)
