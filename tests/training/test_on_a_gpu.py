"""What a GPU changes: graphs, waits, TF32, and the ways out when a step cannot run there."""

from dataclasses import replace

import pytest
import torch
from fits import MEMBERS, X, assert_same, own_recipe, recipe, train
from torch import distributions, nn

from infogap.engine.recording.cuda_graph import GraphSteps, NoGraphError
from infogap.errors import is_gpu_trouble, is_out_of_memory
from infogap.training import fit as fitting
from infogap.training.recipe import Watch
from infogap.training.trial import footprint

PAIR = MEMBERS[1:3]


class Linear(nn.Module):
    def __init__(self):
        super().__init__()
        self.mean, self.first = nn.Linear(16, 3), nn.Identity()

    def forward(self, x):
        return distributions.Normal(self.mean(self.first(x).flatten(1)), 0.5)


class PriorOfNumbers(Linear):
    def prior(self):
        return distributions.Normal(0.0, 2.0)


class PriorMadeOnTheCpu(Linear):
    def prior(self):
        return distributions.Normal(torch.zeros(3), torch.full((3,), 2.0))


class PriorKeptOnTheCpu(Linear):
    def __init__(self):
        super().__init__()
        self.prior = distributions.Normal(torch.zeros(3), torch.full((3,), 2.0))


class NormalisedChannel(Linear):
    def __init__(self):
        super().__init__()
        self.first = nn.BatchNorm2d(1)


class Waits(Linear):
    def forward(self, x):
        mean = self.mean(x.flatten(1))
        covariance = mean[:, None] * mean[:, :, None] + torch.eye(3).to(mean)
        return distributions.Normal(mean, torch.linalg.cholesky(covariance).diagonal(0, 1, 2))


def noted(recipe, members=PAIR, **options):
    notes = set()
    return train(recipe, members, "cuda", watch=Watch(note=notes.add), **options), notes


@pytest.mark.cuda
@pytest.mark.parametrize(
    ("encoder", "note"),
    [
        (PriorOfNumbers, None),
        (PriorMadeOnTheCpu, None),
        (PriorKeptOnTheCpu, None),
        (NormalisedChannel, "one job at a time"),
        (Waits, "without a CUDA graph, which is slower, since it waits for the GPU"),
    ],
)
def test_an_encoder_that_passed_the_trial_trains_as_under_lightning(encoder, note):
    own = own_recipe(encoder, epochs=1)
    results, notes = noted(own)
    # The wait is Cholesky's check for errors, which an older PyTorch leaves out of a recording.
    if encoder is not Waits or torch.__version__ >= "2.14":
        assert [note in it for it in notes] == [True] * bool(note), notes
    stock = replace(footprint(own, X), needs_stock="to compare")
    assert_same(results[1].model, train(own, PAIR[1:], "cuda", size=stock)[0].model)


@pytest.mark.cuda
def test_a_step_that_cannot_be_recorded_even_alone_goes_to_lightning():
    class Shy(Linear):
        def forward(self, x):
            if x.is_cuda and torch.fx.experimental.proxy_tensor.get_proxy_mode():
                raise RuntimeError("not while I am watched")
            return super().forward(x)

    (fitted,), (note,) = noted(own_recipe(Shy, epochs=1), PAIR[:1])
    assert note.endswith("Trainer, since its step failed: RuntimeError: not while I am watched")
    assert_same(fitted.model, train(own_recipe(Linear, epochs=1), PAIR[:1], "cuda")[0].model)


@pytest.mark.cuda
def test_more_steps_add_one_graph_each_and_another_epoch_no_wait(gpu_counts):
    def counted(text):
        gpu_counts()
        train(recipe(f"encoder=plain early_stopping=true {text}"), PAIR, "cuda")
        return gpu_counts()

    counted("epochs=1 batch_size=25")  # the libraries start
    few, many = counted("epochs=3 batch_size=25"), counted("epochs=3 batch_size=5")
    assert many["graph_launches"] - few["graph_launches"] == 3 * (10 - 2)
    assert (many["launches"], many["syncs"]) == (few["launches"], few["syncs"])
    assert counted("epochs=4 batch_size=25")["syncs"] == few["syncs"]


@pytest.mark.cuda
def test_a_run_longer_than_the_graphs_queue_loses_no_step():
    total, values = torch.zeros(2, device="cuda"), torch.arange(14.0, device="cuda").view(7, 2)
    module = torch.fx.experimental.proxy_tensor.make_fx(lambda x: total.mul_(2).add_(x))(values[0])
    steps = GraphSteps(module, [values[0]], steps=3)
    total.zero_()
    steps(values)
    assert total.tolist() == [sum(2 ** (6 - i) * (2 * i + j) for i in range(7)) for j in (0, 1)]


@pytest.mark.cuda
def test_dropout_still_draws_after_a_capture_has_failed():
    x, drop = torch.ones(64, device="cuda"), nn.Dropout()
    module = torch.fx.experimental.proxy_tensor.make_fx(drop)(x)
    module.forward = lambda x: (drop(x), torch.cuda.synchronize())  # a wait that no warm-up sees
    with pytest.raises(NoGraphError, match="could not capture"):
        GraphSteps(module, [x], steps=1)
    assert set(drop(x).tolist()) == {0, 2}


@pytest.mark.cuda
@pytest.mark.parametrize(
    ("tolerates", "precision", "expected"),
    [(True, "auto", True), (True, "32", False), (False, "auto", False)],
)
def test_tf32_is_for_the_steps_of_encoders_that_tolerate_rounding(tolerates, precision, expected):
    seen, matmul = set(), torch.backends.cuda.matmul

    class Watched(Linear):
        tolerates_bfloat16 = tolerates

        def forward(self, x):
            if x.is_cuda:
                seen.add((matmul.allow_tf32, torch.backends.cudnn.allow_tf32))
            return super().forward(x)

    expected &= torch.cuda.get_device_capability() >= (8, 0)
    before, own = matmul.fp32_precision, own_recipe(Watched, epochs=1)
    (fitted,) = train(replace(own, bfloat16=precision == "auto"), PAIR[:1], "cuda", X.float())
    assert seen == {(expected, expected)}
    assert (fitted.tf32, matmul.fp32_precision) == (expected, before)


NO_MEMORY = [
    torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB"),
    RuntimeError("CUDA error: out of memory"),
    RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`"),
    RuntimeError("CUDA error: CUBLAS_STATUS_NOT_INITIALIZED when calling `cublasCreate(handle)`"),
    RuntimeError("cuDNN error: CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED"),
]


@pytest.mark.parametrize("error", NO_MEMORY)
def test_each_librarys_lack_of_memory_halves_the_pack(error, monkeypatch):
    sizes, real = [], fitting.fit_pack

    def tight(recipe, data, members, watch):
        sizes.append(len(members))
        if len(members) > 1:
            raise error
        return real(replace(recipe, epochs=0), data, members, watch)

    monkeypatch.setattr(fitting, "fit_pack", tight)
    monkeypatch.setattr(fitting.gc, "collect", lambda: None)
    assert len(train(own_recipe(Linear), PAIR)) == 2
    assert sizes == [2, 1, 1]


def test_other_errors_are_not_taken_for_the_gpus():
    mixed = RuntimeError("Expected all tensors to be on the same device, but got cuda:0 and cpu")
    assert is_gpu_trouble(mixed)
    assert is_gpu_trouble(RuntimeError("indices should be either on cpu or on the same device as"))
    assert not is_out_of_memory(mixed)
    assert not is_gpu_trouble(RuntimeError("mat1 and mat2 shapes cannot be multiplied"))
    assert not is_gpu_trouble(ValueError("the column 'out of memory' of cuda.csv is empty"))
