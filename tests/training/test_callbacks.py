import copy

import pytest
import torch
from pytorch_lightning import LightningModule
from pytorch_lightning.loggers import CSVLogger
from torch import distributions, nn
from torch.utils.data import DataLoader, TensorDataset

from infogap import measure
from infogap.encoders.classifier import Classifier
from infogap.encoders.lognormal import LogNormalEncoder
from infogap.encoders.rbm import RBM
from infogap.encoders.vae import GaussianEncoder
from infogap.errors import InputError
from infogap.measures.settings import MeasureSettings
from infogap.training.callbacks import MeasureDuringFit, MeasureOnTest
from infogap.training.evaluate import evaluate, summarise_fit
from infogap.training.trainer import quiet_trainer

CPU = torch.device("cpu")
X = torch.randn(120, 5, generator=torch.Generator().manual_seed(0))
Y = X[:, :3].argmax(1)
CLEAN, SHIFTED = [(X[:70], Y[:70]), (X[70:], Y[70:])], [(X + 1, Y)]


def classifier(encoder=GaussianEncoder):
    return Classifier.seeded(lambda **shape: encoder(**shape, units=6), (5,), 3, seed=0)


@pytest.mark.parametrize("encoder", [GaussianEncoder, LogNormalEncoder, RBM])
def test_each_loader_gets_what_measure_gives_it_alone(encoder):
    model, state = classifier(encoder), torch.get_rng_state()
    found = evaluate(model, [SHIFTED, CLEAN], MeasureSettings(n=10), CPU)
    assert torch.equal(torch.get_rng_state(), state)
    assert model.training
    for batches, record in zip([SHIFTED, CLEAN], found, strict=True):
        alone = measure(model.law, model.decoder, batches, model.prior, n=10)
        assert record.columns() == alone.columns()
        assert torch.equal(record.losses, alone.losses)
        assert not record.losses.is_inference()


@pytest.mark.parametrize("loaders", [[[], CLEAN], [CLEAN, []], [[]]])
def test_an_empty_loader_is_named(loaders):
    with pytest.raises(InputError, match="empty"):
        evaluate(classifier(), loaders, MeasureSettings(), CPU)


def test_the_summary_of_a_fit():
    model = classifier()
    train, val = (measure(model.law, model.decoder, b, model.prior) for b in (SHIFTED, CLEAN))
    summary = summarise_fit(model, SHIFTED, CLEAN, 128, CPU)
    assert (summary["train_risk"], summary["train_accuracy"]) == (train.risk, train.accuracy)
    assert (summary["val_risk"], summary["val_accuracy"]) == (val.risk, val.accuracy)
    assert summary["val_mi_bound"] == val.mi_bound


def test_collapse_is_judged_on_the_training_set_if_there_is_no_other():
    model = classifier(RBM)
    blind = summarise_fit(model, CLEAN, None, 16, CPU)
    assert blind["collapsed"] is True
    assert blind["val_risk"] is blind["val_accuracy"] is blind["val_mi_bound"] is None
    model.encoder.weight.data, model.decoder.weight.data = 3 * torch.eye(6, 5), 5 * torch.eye(3, 6)
    assert summarise_fit(model, CLEAN, None, 16, CPU)["collapsed"] is False


class Theirs(LightningModule):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(5, 4), nn.BatchNorm1d(4), nn.Dropout(0.1))
        self.head = nn.Linear(4, 3)

    def encode(self, x):
        return distributions.Normal(self.body(x), 0.3)

    def training_step(self, batch):
        return nn.functional.cross_entropy(self.head(self.encode(batch[0]).rsample()), batch[1])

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


def test_batches_that_can_be_read_only_once_are_refused():
    with pytest.raises(InputError, match="iterator"):
        MeasureDuringFit(nn.Identity(), None, iter(CLEAN))
