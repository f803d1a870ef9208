"""Measuring on a device like Apple's MPS, by substitution. No MPS device runs here.

The substitute calls itself ``meta`` and keeps its values on the CPU. It refuses float64 and mixed
devices as MPS does, and also factorisations, sorting and counting, where MPS has gaps.
"""

import copy

import pandas as pd
import pytest
import torch
from pytorch_lightning import LightningModule, Trainer
from pytorch_lightning.accelerators import CPUAccelerator
from pytorch_lightning.strategies import SingleDeviceStrategy
from torch import Tensor, distributions, nn
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only
from torch.utils.data import DataLoader, TensorDataset

from infogap import measure
from infogap.encoders.classifier import Classifier
from infogap.encoders.lognormal import LogNormalEncoder
from infogap.encoders.rbm import RBM
from infogap.encoders.vae import GaussianEncoder
from infogap.predictors.norms import spectral_margin, weight_norm
from infogap.predictors.sharpness import sharpness
from infogap.training.callbacks import MeasureDuringFit, MeasureOnTest
from infogap.training.information_plane import InformationPlane
from infogap.training.trainer import quiet_trainer

CPU, DEVICE = torch.device("cpu"), torch.device("meta")
LACKING = ("cholesky", "solve", "svd", "qr", "unique", "bincount", "median", "sort")
X = torch.randn(40, 5, generator=torch.Generator().manual_seed(0))
Y = X[:, :3].argmax(1)


class OnDevice(Tensor):
    def __new__(cls, held):
        if held.dtype == torch.float64:
            raise TypeError("This device has no float64.")
        layout = {"strides": held.stride(), "dtype": held.dtype, "device": DEVICE}
        tensor = Tensor._make_wrapper_subclass(cls, held.shape, **layout)
        tensor.held = held
        return tensor

    __torch_function__ = torch._C._disabled_torch_function_impl

    @classmethod
    def __torch_dispatch__(cls, operator, types, args=(), kwargs=None):
        raise AssertionError("used outside the substitute")


class Substitute(TorchDispatchMode):
    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        kwargs, name = dict(kwargs or {}), operator.overloadpacket.__name__
        tensors = [it for it in tree_leaves((args, kwargs)) if isinstance(it, Tensor)]
        is_there = any(isinstance(it, OnDevice) for it in tensors)
        if is_there:
            assert kwargs.get("dtype") != torch.float64, name
            assert not any(it in name for it in LACKING), name
            assert name in ("index", "copy_") or not any(it.is_cpu and it.ndim for it in tensors)
        if kwargs.get("device") is not None:
            is_there, kwargs["device"] = kwargs["device"] == DEVICE, CPU
        held_args, kwargs = tree_map_only(OnDevice, lambda it: it.held, (args, kwargs))
        result = operator(*held_args, **kwargs)
        if operator._schema.is_mutable:
            return args[0]
        return tree_map_only(Tensor, OnDevice, result) if is_there else result


def classifier(encoder, **options):
    with torch.random.fork_rng():
        torch.manual_seed(0)
        return Classifier(encoder((5,), **options), (5,), 3)


def on_both(model, work):
    expected = work(copy.deepcopy(model), CPU)
    with Substitute():
        return work(model.to(DEVICE), DEVICE), expected


def assert_same(found, expected):
    pd.testing.assert_frame_equal(pd.DataFrame([found]), pd.DataFrame([expected]), rtol=1e-4)


def test_the_substitute_refuses_float64():
    with Substitute(), pytest.raises(AssertionError):
        X.to(DEVICE).double()


@pytest.mark.parametrize(
    ("encoder", "is_linear"), [(GaussianEncoder, True), (LogNormalEncoder, False), (RBM, True)]
)
def test_measure_and_the_predictors(encoder, is_linear):
    def work(model, device):
        decoder = model.decoder if is_linear else lambda u: model.decoder(u)
        found = measure(model.encoder, decoder, [(X, Y)], model.prior, theorem=True).columns()
        batches = [(X.to(device), Y.to(device))]
        predictors = weight_norm(model), spectral_margin(model, batches), sharpness(model, batches)
        return found | dict(enumerate(predictors))

    found, expected = on_both(classifier(encoder, units=4), work)
    assert_same(found, expected)


def test_a_full_covariance_and_a_prior_for_each_class():
    def work(centres, device):
        def encoder(x):
            return distributions.MultivariateNormal(x, scale_tril=root, validate_args=False)

        def prior(y):
            return distributions.Normal(centres(y), centres(y).exp())

        root, batches = torch.ones(5, 5, device=device).tril(), [(X.to(device), Y.to(device))]
        return measure(encoder, lambda u: u[:, :3], batches, prior).columns()

    found, expected = on_both(nn.Embedding(3, 5), work)
    assert_same(found, expected)


class Theirs(LightningModule):
    def __init__(self):
        super().__init__()
        self.model = classifier(GaussianEncoder, units=4, hidden=[6])

    def forward(self, x):
        return self.model.encoder(x)

    def training_step(self, batch):
        return self.model.decoder(self(batch[0]).mean).square().mean()

    def test_step(self, batch):
        pass

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.1)


class Accelerator(CPUAccelerator):
    def setup_device(self, device):
        pass


def test_the_callbacks(monkeypatch):
    def tensor(data, *args, device=CPU, make=torch.tensor, **kwargs):
        return make(data, *args, **kwargs).to(device or CPU)

    monkeypatch.setattr(torch, "tensor", tensor)  # which would bypass the substitute
    monkeypatch.setattr("infogap.measures.law_plane.CODES", 80)

    def work(module, device):
        loader = DataLoader(TensorDataset(X, Y), batch_size=20)
        parts = module.model.encoder, module.model.decoder
        during, after = MeasureDuringFit(*parts, loader), MeasureOnTest(*parts)
        plane = InformationPlane(["model.encoder.body", "model.encoder"], X.double(), Y, epochs=[])
        trainer = Trainer(
            strategy=SingleDeviceStrategy(device, Accelerator()),
            callbacks=[during, after, plane],
            max_epochs=1,
            logger=False,
            inference_mode=False,
            enable_checkpointing=False,
            enable_progress_bar=False,
            enable_model_summary=False,
        )
        trainer.fit(module, loader)
        trainer.test(module, loader, verbose=False)
        return [during.history[1].columns(), after.measurements[0].columns(), *plane.rows]

    with quiet_trainer(CPU, []):
        results = on_both(Theirs(), work)
    for found, expected in zip(*results, strict=True):
        assert_same(found, expected)
