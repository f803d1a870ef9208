"""A backbone's features, against timm's own way of running the same model."""

import json
import shutil
import sys

import numpy as np
import pytest
import timm
import torch
from backbones import save_tiny_model
from PIL import Image
from torch.nn.functional import layer_norm

from infogap.data.backbones import hub
from infogap.data.backbones.cache import read_array, write_arrays
from infogap.data.backbones.known_files import read_once
from infogap.data.backbones.network import Backbone
from infogap.data.prepare import prepare
from infogap.data.sources import images
from infogap.data.sources.folder import read_folder
from infogap.errors import InputError, StoreError


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return save_tiny_model(tmp_path_factory.mktemp("tiny"))


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr("infogap.data.backbones.cache.user_cache_path", tmp_path.joinpath)
    monkeypatch.setattr("infogap.data.held_out._cache", {})
    return tmp_path / "infogap" / "features"


@pytest.fixture
def exact(model):
    return {"name": str(model), "bfloat16": False}


@pytest.fixture
def seen(monkeypatch):
    """The batches of images that a backbone is run on."""
    batches, features = [], Backbone.features

    def spy(self, batch, *rest):
        batches.append(batch)
        return features(self, batch, *rest)

    monkeypatch.setattr(Backbone, "features", spy)
    return batches


@pytest.fixture
def photos(tmp_path, save_image):
    random = np.random.default_rng(0)
    for index in range(20):
        shape = (*random.integers(20, 90, 2), 3)[: 2 if index == 3 else 3]
        pixels = random.integers(0, 256, shape, dtype=np.uint8)
        save_image(tmp_path / "photos" / "ab"[index % 2] / f"{index}.png", pixels)
    return tmp_path / "photos"


def by_timm(model, pictures):
    network = timm.create_model(f"local-dir:{model}", pretrained=True, num_classes=0).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(network))
    with torch.no_grad():
        features = network(torch.stack(list(map(transform, pictures))))
    return layer_norm(features, features.shape[1:])


def opened(root, names):
    for name in names:
        with Image.open(root / name) as image:
            yield image.convert("RGB")


def inputs(test_set):
    return torch.cat([x for x, _ in test_set.batches()])


def test_photographs_give_timms_features_in_training_testing_and_prepare(
    load, photos, model, exact
):
    data = load("folder", photos, backbone=exact)
    trained_on, test = data.training_samples(0), data.test_sets[0]
    for ours, names in ((data.training_set([0])[0], trained_on), (inputs(test), test.samples)):
        torch.testing.assert_close(ours, by_timm(model, opened(photos, names)), atol=1e-4, rtol=0)
        assert torch.equal(prepare(data.description(), [photos / it for it in names]), ours)


def test_small_images_are_shifted_as_without_a_backbone_and_then_resized(load, npz, model, exact):
    x = np.random.default_rng(0).integers(0, 256, (400, 8, 8), dtype=np.uint8)
    path = npz(x=x, y=np.arange(400) % 2)
    settings = {"shifts": ["rotate:30+noise:0.1"], "test_size": 150}  # more than one block
    data, plain = load("arrays", path, backbone=exact, **settings), load("arrays", path, **settings)
    expected = by_timm(model, inputs(plain.test_sets[0]).expand(-1, 3, -1, -1))
    torch.testing.assert_close(inputs(data.test_sets[0]), expected, atol=1e-4, rtol=0)
    assert np.array_equal(data.test_sets[0].preview(4), plain.test_sets[0].preview(4))
    rows = data.training_samples(0)[:3]
    assert torch.equal(prepare(data.description(), x[rows]), data.training_set([0])[0][:3])


def test_an_image_is_run_once_whatever_its_name_or_split(load, photos, exact, seen):
    def use(root, **settings):
        data = load("folder", root, backbone=exact, shifts=["clean"], val_size=0, **settings)
        data.training_set([0, 1]), inputs(data.test_sets[0])
        return sum(map(len, seen))

    assert use(photos, train_size=2) <= 8
    assert use(photos) == 20
    assert use(shutil.copytree(photos, photos.with_name("moved")), test_size=10) == 20
    Image.new("RGB", (50, 40), "red").save(photos / "a" / "0.png")
    assert use(photos) == 21


def test_photographs_are_decoded_again_only_for_another_crop_or_a_damaged_record(
    photos, model, tmp_path, cache, monkeypatch
):
    decoded, decode = [], images.decode
    monkeypatch.setattr(images, "decode", lambda *given: decoded.append(1) or decode(*given))

    def decodes(backbone):
        decoded.clear()
        x = read_folder(str(photos), backbone={"name": str(backbone)}).train.x
        found = bool(decoded)
        pixels = x[:]  # which refuses pixels that do not have the recorded hash
        assert np.array_equal(x.extremes[:, 0, 0, 1], pixels.max((1, 2, 3)))
        return found

    assert [decodes(model), decodes(model)] == [True, False]
    (record,) = cache.parent.glob("images/*")
    record.write_bytes(record.read_bytes()[:-40])
    assert [decodes(model), decodes(model)] == [True, False]
    config = shutil.copytree(model, tmp_path / "closer") / "config.json"
    closer = json.loads(config.read_text())
    closer["pretrained_cfg"]["crop_pct"] = 0.5
    config.write_text(json.dumps(closer))
    assert decodes(config.parent)


def dimmed(x, generator, file):
    return x * float(np.load(file))


def test_features_follow_a_file_that_the_users_shift_reads(
    load, definitions, photos, exact, tmp_path, monkeypatch, seen
):
    definitions["dimmed"] = {"_target_": f"{__name__}.dimmed", "file": str(tmp_path / "by.npy")}

    def features(factor):
        np.save(tmp_path / "by.npy", factor)
        monkeypatch.setattr("infogap.data.held_out._cache", {})  # as in a new process
        return inputs(load("folder", photos, backbone=exact, shifts=["dimmed"]).test_sets[0])

    bright, black = features(1), features(0)
    assert (black == black[0]).all()
    assert torch.equal(features(1), bright)
    assert not torch.equal(bright, black)
    assert len(seen) == 2


def test_a_damaged_cache_is_made_again(load, photos, exact, cache):
    expected = load("folder", photos, backbone=exact).training_set([0])[0]
    (file,) = cache.glob("*/*.npz")
    content = bytearray(file.read_bytes())
    content[len(content) // 2] ^= 1
    file.write_bytes(content)
    file.with_stem("cut").write_bytes(content[:100])
    assert torch.equal(load("folder", photos, backbone=exact).training_set([0])[0], expected)


def test_no_flipped_bit_in_a_cached_files_headers_gives_other_numbers(tmp_path):
    file, features = tmp_path / "a.npz", np.arange(3600, dtype=np.float32).reshape(40, 90)
    write_arrays(file, features=features)
    whole = file.read_bytes()
    for position in (*range(140), *range(-80, 0)):
        for bit in (1, 4):
            content = bytearray(whole)
            content[position] ^= bit
            file.write_bytes(content)
            found = read_array(file, "features")
            assert found is None or np.array_equal(found, features)


def test_an_image_replaced_after_its_scan_leaves_no_stale_record(tmp_path):
    file, to = str(tmp_path / "a.png"), images.ImageFormat(1, 4, 4)
    Image.new("L", (4, 4), 10).save(file)
    scanned = images.scan([file])  # which keeps so small an image's pixels
    Image.new("L", (4, 4), 200).save(file)
    read_once(scanned, to, None, "")
    assert read_once(images.scan([file]), to, None, "").extremes.max() == 200


def test_a_cache_that_cannot_be_written_is_named(load, photos, exact, cache):
    cache.parent.write_text("a file")
    with pytest.raises(StoreError, match="XDG_CACHE_HOME"):
        load("folder", photos, backbone=exact).training_set([0])


def test_the_weights_decide_the_fingerprints_and_their_place_does_not(
    load, photos, model, tmp_path
):
    def fingerprints(folder, **settings):
        data = load("folder", photos, backbone={"name": str(folder), **settings})
        return {data.training_fingerprint, *(it.fingerprint for it in data.test_sets)}

    copy, first = shutil.copytree(model, tmp_path / "copy"), fingerprints(model)
    assert fingerprints(copy) == first
    for setting in ({"size": 48}, {"bfloat16": False}, {"squashed": True}):
        assert not fingerprints(copy, **setting) & first
    description = load("folder", photos, backbone={"name": str(copy)}).description()
    assert not fingerprints(save_tiny_model(copy, seed=1)) & first
    with pytest.raises(InputError, match="has changed since the model was trained"):
        prepare(description, photos / "a" / "0.png")


def test_a_transformer_runs_at_another_size_and_bfloat16_only_rounds(load, photos, tmp_path):
    vit = {"name": str(save_tiny_model(tmp_path / "vit", "test_vit")), "size": 48}
    quick, slow = (load("folder", photos, backbone=vit | {"bfloat16": it}) for it in (True, False))
    assert quick.description()["backbone"]["image_shape"] == [3, 48, 48]
    assert (quick.training_set([0])[0] - slow.training_set([0])[0]).abs().mean() < 0.02


def test_images_on_disk_are_split_and_scaled_like_those_in_memory(
    load, tmp_path, save_image, exact
):
    random = np.random.default_rng(0)
    for index in range(31):
        pixels = random.integers(0, 4096, (9, 9), dtype=np.uint16)
        label = "ab"[index % 2] if index < 30 else "rare"
        for copy in range(1 + (index < 10)):  # the same pixels, in other bytes
            save_image(tmp_path / "x" / label / f"{index}_{copy}.png", pixels, compress_level=copy)
    data, plain = (
        load("folder", tmp_path / "x", {"rare_class": "drop"}, backbone=it) for it in (exact, None)
    )
    assert set(data.notes) > set(plain.notes)
    assert data.description()["scaling"] == plain.description()["scaling"]
    assert np.array_equal(data.test_sets[1].preview(8), plain.test_sets[1].preview(8))
    assert np.array_equal(data.training_samples(0), plain.training_samples(0))


def test_the_limit_on_values_counts_features_and_not_pixels(load, photos, exact, monkeypatch):
    monkeypatch.setattr("infogap.data.limits.MAX_VALUES", 10_000)
    monkeypatch.setattr("infogap.data.sources.image_files._VALUES_AT_ONCE", 10_000)
    assert load("folder", photos, backbone=exact).sizes["test"] == 4


def test_a_file_that_changes_during_a_sweep_is_not_taken_for_the_old_one(load, photos, exact):
    data = load("folder", photos, backbone=exact)
    Image.new("RGB", (50, 40)).save(photos / data.training_samples(0)[0])
    with pytest.raises(InputError, match="has changed since it was read"):
        data.training_set([0])


@pytest.mark.parametrize(
    ("shape", "message"), [((20, 3), "needs images"), ((20, 4, 8, 8), "those of .* have 4")]
)
def test_inputs_that_a_backbone_cannot_take_are_refused(load, npz, exact, shape, message):
    path = npz(x=np.random.default_rng(0).random(shape), y=np.arange(20) % 2)
    with pytest.raises(InputError, match=message):
        load("arrays", path, backbone=exact)


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("model.safetensors", None, "has no model.safetensors"),
        ("model.safetensors", "cut short", "timm cannot run"),
        ("config.json", "{", "cannot read"),
        ("config.json", '{"model_type": "dinov2"}', "not in timm's format"),
    ],
)
def test_a_broken_model_is_refused(model, tmp_path, file, content, message):
    copy = shutil.copytree(model, tmp_path / "copy")
    (copy / file).write_text(content) if content else (copy / file).unlink()
    with pytest.raises(InputError, match=message):
        Backbone(str(copy))


def test_a_hub_name_is_taken_from_the_cache_with_no_request(model, tmp_path, monkeypatch):
    repository = tmp_path / "models--timm--resnet18.a1_in1k"
    snapshot = shutil.copytree(model, repository / "snapshots" / "abc")
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text("abc")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    for name in ("timm/resnet18.a1_in1k", "hf-hub:timm/resnet18.a1_in1k", "resnet18"):
        assert hub.model_folder(name) == snapshot
    for name, message in {
        "timm/absent": "could not be downloaded",
        "resnet19": "no pretrained model",
        "./absent": "no folder ./absent",
    }.items():
        with pytest.raises(InputError, match=message):
            hub.model_folder(name)


def test_without_timm_the_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "timm", None)
    with pytest.raises(InputError, match=r"\[backbones\]"):
        hub.model_folder("resnet18")
