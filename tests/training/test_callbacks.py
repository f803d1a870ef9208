import copy

import pytest
import torch
from pytorch_lightning import LightningModule, Trainer
from pytorch_lightning.callbacks import (
    EarlyStopping,
    EMAWeightAveraging,
    ModelCheckpoint,
    StochasticWeightAveraging,
    WeightAveraging,
)
from pytorch_lightning.loggers import CSVLogger
from torch import distributions, nn
from torch.utils.data import DataLoader, TensorDataset

from infogap import measure
from infogap.encoders.classifier import Classifier
from infogap.encoders.lognormal import LogNormalEncoder
from infogap.encoders.rbm import RBM
from infogap.encoders.vae import GaussianEncoder
from infogap.errors import InputError
from infogap.measures.flags import flags
from infogap.measures.settings import MeasureSettings
from infogap.training.callbacks import MeasureDuringFit, MeasureOnTest
from infogap.training.evaluate import fit_passes, run_over
from infogap.training.information_plane import InformationPlane
from infogap.training.recipe import Recipe
from infogap.training.trainer import quiet_trainer

CPU = torch.device("cpu")
X = torch.randn(120, 5, generator=torch.Generator().manual_seed(0))
Y = X[:, :3].argmax(1)
CLEAN, SHIFTED = [(X[:70], Y[:70]), (X[70:], Y[70:])], [(X + 1, Y)]


def classifier(encoder=GaussianEncoder):
    return Recipe(lambda **_: Classifier(encoder((5,), units=6), (5,), 3)).start(0, seed=0)


def evaluate(model, loaders, settings):
    passes = [run_over(model, batches, settings) for batches in loaders]
    return [it.measurement(settings, model.decoder) for it in passes]


@pytest.mark.parametrize("encoder", [GaussianEncoder, LogNormalEncoder, RBM])
def test_each_loader_gets_what_measure_gives_it_alone(encoder):
    model, state = classifier(encoder), torch.get_rng_state()
    found = evaluate(model, [SHIFTED, CLEAN], MeasureSettings(n=10))
    assert torch.equal(torch.get_rng_state(), state)
    assert model.training
    for batches, record in zip([SHIFTED, CLEAN], found, strict=True):
        alone = measure(model.encoder, model.decoder, batches, model.prior, n=10)
        assert record.columns() == alone.columns()
        assert torch.equal(record.losses, alone.losses)
        assert not record.losses.is_inference()


@pytest.mark.parametrize("loaders", [[[], CLEAN], [CLEAN, []], [[]]])
def test_an_empty_loader_is_named(loaders):
    with pytest.raises(InputError, match="empty"):
        evaluate(classifier(), loaders, MeasureSettings())


def test_the_summary_of_a_fit():
    model = classifier()
    train, val = (measure(model.encoder, model.decoder, b, model.prior) for b in (SHIFTED, CLEAN))
    summary = fit_passes(model, SHIFTED, CLEAN).summary()
    assert (summary["train_risk"], summary["train_accuracy"]) == (train.risk, train.accuracy)
    assert (summary["val_risk"], summary["val_accuracy"]) == (val.risk, val.accuracy)
    assert summary["val_mi_bound"] == val.mi_bound


def test_the_summary_tells_a_code_that_holds_nothing_from_one_that_holds_the_label():
    model = classifier(RBM)
    assert flags(fit_passes(model, CLEAN, CLEAN).summary())["collapsed"] is True
    model.encoder.weight.data, model.decoder.weight.data = 3 * torch.eye(6, 5), 5 * torch.eye(3, 6)
    assert flags(fit_passes(model, CLEAN, CLEAN).summary())["collapsed"] is False
    blind = fit_passes(model, CLEAN, None).summary()
    assert {value for name, value in blind.items() if name.startswith("val_")} == {None}


def test_a_prior_for_each_class_does_not_make_a_good_code_look_collapsed():
    model = nn.Module()
    model.encoder = lambda x: distributions.Normal(5 * torch.eye(3)[x[:, :3].argmax(1)], 1.0)
    model.prior = lambda y: distributions.Normal(5 * torch.eye(3)[y], 1.0)
    model.decoder = torch.zeros_like
    summary = fit_passes(model, CLEAN, CLEAN).summary()
    assert summary["val_mi_bound"] == 0
    assert summary["train_mi_upper"] > 1
    assert flags(summary)["collapsed"] is False


@pytest.mark.parametrize("decoder", [None, lambda u: 2 * u, nn.Linear(3, 3)])
def test_a_deterministic_model_with_any_decoder(decoder):
    model = nn.Module()
    model.encoder, model.decoder = nn.Sequential(nn.Linear(5, 3), nn.Dropout()), decoder
    summary = fit_passes(model, SHIFTED, CLEAN).summary()
    (record,) = evaluate(model, [CLEAN], MeasureSettings())
    logits = (decoder or nn.Identity())(model.encoder[0](X)).detach()
    risk = float(nn.functional.cross_entropy(logits, Y))
    assert summary["val_risk"] == record.risk == pytest.approx(risk)
    assert summary["val_mi_bound"] is summary["train_mi_upper"] is None
    assert record.mi_bound is record.mi_bound_of is record.mi_upper is None


class Theirs(LightningModule):
    def __init__(self, norm=nn.BatchNorm1d):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(5, 4), norm(4), nn.Dropout(0.1))
        self.head = nn.Linear(4, 3)

    def encode(self, x):
        return distributions.Normal(self.body(x), 0.3)

    def training_step(self, batch):
        return nn.functional.cross_entropy(self.head(self.encode(batch[0]).rsample()), batch[1])

    def validation_step(self, batch):
        pass

    def test_step(self, batch):
        pass

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), lr=0.05)


def loader(**options):
    return DataLoader(TensorDataset(X, Y), batch_size=40, **options)


def test_a_users_trainer_logs_the_columns():
    model = Theirs()
    callback = MeasureOnTest(model.encode, model.head)
    with quiet_trainer(CPU, [callback]) as trainer:
        trainer.test(model, loader(), verbose=False)
        (logged,) = trainer.test(model, loader(), verbose=False)
    (record,) = callback.measurements
    assert record.columns() == measure(model.encode, model.head, loader()).columns()
    assert logged["infogap/gap_quantile"] == pytest.approx(record.gap_quantile)


def test_measuring_during_a_fit_leaves_the_fit_as_it_was(tmp_path):
    def fit(model, callbacks):
        with torch.random.fork_rng(), quiet_trainer(CPU, callbacks, max_epochs=5) as trainer:
            torch.manual_seed(0)
            trainer.logger = CSVLogger(tmp_path, version=0) if callbacks else None
            trainer.fit(model, loader(shuffle=True))

    watched = Theirs()
    plain = copy.deepcopy(watched)
    callback = MeasureDuringFit(watched.encode, watched.head, loader(), every_n_epochs=2)
    fit(watched, [callback])
    fit(plain, [])
    torch.testing.assert_close(watched.state_dict(), plain.state_dict(), atol=0, rtol=0)
    assert list(callback.history) == [2, 4, 5]
    assert callback.history[5].columns() == measure(plain.encode, plain.head, loader()).columns()
    assert callback.history[5].risk < callback.history[2].risk
    header, *rows = (tmp_path / "lightning_logs/version_0/metrics.csv").read_text().splitlines()
    assert "infogap/mi_upper" in header
    assert len(rows) == 3


def test_a_second_fit_does_not_keep_the_records_of_the_first():
    model = Theirs()
    callback = MeasureDuringFit(model.encode, model.head, loader())
    for epochs in (2, 1, 1):
        with torch.random.fork_rng(), quiet_trainer(CPU, [callback], epochs) as trainer:
            trainer.fit(model, loader())
    assert list(callback.history) == [1]
    assert callback.history[1].risk == measure(model.encode, model.head, loader()).risk


QUICK = MeasureSettings(draws=4, information_samples=0, tolerance=1.0)


class AverageOfEpochs(WeightAveraging):
    def should_update(self, step_idx=None, epoch_idx=None):
        return epoch_idx is not None


def fitted(callbacks_of, epochs, norm=nn.BatchNorm1d, **options):
    options |= {"enable_model_summary": False}
    with torch.random.fork_rng(), quiet_trainer(CPU, []):
        torch.manual_seed(0)
        model = Theirs(norm)
        callbacks = callbacks_of(model)
        saves = any(isinstance(callback, ModelCheckpoint) for callback in callbacks)
        options |= {"logger": False, "enable_progress_bar": False, "enable_checkpointing": saves}
        trainer = Trainer(accelerator="cpu", max_epochs=epochs, callbacks=[*callbacks], **options)
        trainer.fit(model, loader(), loader())
    return model, callbacks


def risk_of(model):
    return measure(model.encode, model.head, CLEAN, **vars(QUICK)).risk


def during(model, every=None):
    return MeasureDuringFit(model.encode, model.head, CLEAN, None, QUICK, every)


def plane():
    return InformationPlane(["body"], X, Y, forward=lambda model, x: model.body(x))


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    ("averaging", "norm", "epochs"),
    [
        (lambda: EMAWeightAveraging(decay=0.8), nn.BatchNorm1d, (2, 3)),
        (AverageOfEpochs, nn.BatchNorm1d, (2, 3)),
        (lambda: StochasticWeightAveraging(0.05, 1), nn.Identity, (3,)),
        (lambda: StochasticWeightAveraging(0.05, 1), nn.BatchNorm1d, (3,)),
    ],
)
def test_the_averaged_weights_are_measured(averaging, norm, epochs, order):
    def callbacks(model):
        return [during(model, 1), during(model), plane(), averaging()][::order]

    watched, found = fitted(callbacks, 3, norm)
    each_epoch, at_the_end, layers, _ = found[::order]
    for epoch in epochs:
        # What Lightning leaves in the model if training ends here.
        model, _ = fitted(lambda _: [averaging()], epoch, norm)
        at = epoch if epoch < 3 else max(each_epoch.history)  # SWA may add an epoch
        assert each_epoch.history[at].risk == risk_of(model)
        expected = plane()
        expected.record(model, at)
        assert [row for row in layers.rows if row["epoch"] == at] == expected.rows
    assert at_the_end.history[at].risk == risk_of(model)
    torch.testing.assert_close(watched.state_dict(), model.state_dict(), atol=0, rtol=0)


@pytest.mark.parametrize(
    "options", [{}, {"check_val_every_n_epoch": 2}, {"val_check_interval": 2}], ids=str
)
@pytest.mark.parametrize("every", [None, 3])
def test_lightnings_callbacks_monitor_the_measures_of_the_weights_at_hand(tmp_path, every, options):
    def callbacks(model):
        stop = EarlyStopping("infogap/risk", min_delta=10, patience=1)
        best = ModelCheckpoint(tmp_path, monitor="infogap/risk")
        return [stop, best, during(model, every), EMAWeightAveraging(decay=0.5)]

    model, (stop, best, *_) = fitted(callbacks, 9, **options)
    assert stop.stopped_epoch == 2 * options.get("check_val_every_n_epoch", 1) - 1
    model.load_state_dict(torch.load(best.best_model_path, weights_only=True)["state_dict"])
    assert float(best.best_model_score) == pytest.approx(risk_of(model))


def test_batches_that_can_be_read_only_once_are_refused():
    with pytest.raises(InputError, match="iterator"):
        MeasureDuringFit(nn.Identity(), None, iter(CLEAN))
