"""The measures as Lightning callbacks, for the sweep's Trainer or anyone's."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict
from typing import Any

import torch
from numpy.typing import ArrayLike
from pytorch_lightning import Callback, LightningModule, Trainer
from pytorch_lightning.callbacks import EarlyStopping, ModelCheckpoint

from infogap.domains import check_count
from infogap.errors import InputError
from infogap.measures.model import Prior, check_order, measure, measure_pool
from infogap.measures.pool.builder import Encoder, PoolBuilder
from infogap.measures.pool.guard import undisturbed
from infogap.measures.pool.losses import Decoder
from infogap.measures.record import Measurement
from infogap.measures.settings import MeasureSettings
from infogap.training.averaging import averaged_weights, averages_at_the_end


class _Measuring(Callback):
    def __init__(
        self,
        encoder: Encoder,
        decoder: Decoder | None,
        prior: Prior = None,
        settings: MeasureSettings | None = None,
        *,
        groups: ArrayLike | str | None = None,
        next_token: bool | None = None,
    ) -> None:
        self.groups, self.next_token = groups, next_token
        self.encoder, self.decoder, self.prior = encoder, decoder, prior
        self.settings = settings or MeasureSettings()


class MeasureOnTest(_Measuring):
    """Measures each dataloader of `trainer.test`, on one device.

    The columns are logged as `infogap/risk`, or as `infogap/0/risk` and so on for several loaders.

    Args:
        encoder, decoder, prior, groups, next_token: As for `infogap.measure`.
        settings: Its other arguments.

    Attributes:
        measurements: The last test's records, one for each dataloader.

    Examples:
        >>> import pytorch_lightning as pl
        >>> class Model(pl.LightningModule):
        ...     def __init__(self):
        ...         super().__init__()
        ...         self.net = torch.nn.Linear(3, 3)
        ...     def test_step(self, batch): ...
        >>> model, x = Model(), torch.randn(200, 3)
        >>> loader = torch.utils.data.DataLoader(list(zip(x, x.argmax(1))), batch_size=50)
        >>> callback = MeasureOnTest(model.net, None)
        >>> trainer = pl.Trainer(callbacks=[callback], logger=False, enable_progress_bar=False)
        >>> (logged,) = trainer.test(model, loader, verbose=False)
        >>> round(logged["infogap/risk"], 2), callback.measurements[0].pool_size
        (1.36, 200)
    """

    measurements: list[Measurement]

    def on_test_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.world_size > 1:
            raise InputError("MeasureOnTest needs the whole test set: test with devices=1.")
        loaders = trainer.test_dataloaders
        for loader in loaders if isinstance(loaders, list | tuple) else [loaders]:
            check_order(loader, self.groups)
        self.measurements = []
        self._builder = self._new_builder()

    def on_test_batch_end(
        self,
        trainer: Trainer,
        pl_module: LightningModule,
        outputs: Any,
        batch: Any,
        batch_idx: int,
        dataloader_idx: int = 0,
    ) -> None:
        with undisturbed(self.encoder, self.decoder, self.prior):
            self._finish_loaders(dataloader_idx)
            self._builder.add(batch)

    def on_test_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        with undisturbed(self.encoder, self.decoder, self.prior):
            self._finish_loaders(len(trainer.num_test_batches))
        for index, measurement in enumerate(self.measurements):
            several = len(self.measurements) > 1
            pl_module.log_dict(_scalars(measurement, f"infogap/{index}" if several else "infogap"))

    def _new_builder(self) -> PoolBuilder:
        draws, theorem = self.settings.draws, self.settings.theorem
        return PoolBuilder(self.encoder, self.decoder, draws, theorem, self.groups, self.next_token)

    def _finish_loaders(self, count: int) -> None:
        """Loaders run one after another, so only one test set is held at a time."""
        while len(self.measurements) < count:
            pool = self._builder.finish()
            self.measurements.append(measure_pool(pool, self.decoder, self.prior, self.settings))
            self._builder = self._new_builder()


class MeasureDuringFit(_Measuring):
    """Measures every so many epochs, and when training ends, without changing the training.

    The columns are logged as `infogap/risk` and so on. If `EarlyStopping` or `ModelCheckpoint`
    monitors one, the model is also measured whenever that callback looks. Under weight averaging
    the average is measured.

    Args:
        encoder, decoder, prior, groups, next_token: As for `infogap.measure`.
        batches: The held-out set. It is read each time, so it cannot be an iterator.
        settings: The other arguments of `infogap.measure`.
        every_n_epochs: How often to measure. With None, only at the end.

    Attributes:
        history: The records, by the number of finished epochs.

    Examples:
        >>> import pytorch_lightning as pl
        >>> class Model(pl.LightningModule):
        ...     def __init__(self):
        ...         super().__init__()
        ...         self.net = torch.nn.Linear(3, 3)
        ...     def training_step(self, batch):
        ...         return torch.nn.functional.cross_entropy(self.net(batch[0]), batch[1])
        ...     def configure_optimizers(self):
        ...         return torch.optim.SGD(self.parameters(), lr=1)
        >>> model, x = Model(), torch.randn(200, 3)
        >>> loader = torch.utils.data.DataLoader(list(zip(x, x.argmax(1))), batch_size=50)
        >>> callback = MeasureDuringFit(model.net, None, loader, every_n_epochs=1)
        >>> quiet = dict(logger=False, enable_progress_bar=False, enable_model_summary=False)
        >>> quiet.update(enable_checkpointing=False)
        >>> pl.Trainer(max_epochs=2, callbacks=[callback], **quiet).fit(model, loader)
        >>> {epoch: round(it.risk, 2) for epoch, it in callback.history.items()}
        {1: 0.52, 2: 0.39}
    """

    def __init__(
        self,
        encoder: Encoder,
        decoder: Decoder | None,
        batches: Iterable[object],
        prior: Prior = None,
        settings: MeasureSettings | None = None,
        every_n_epochs: int | None = None,
        *,
        groups: ArrayLike | str | None = None,
        next_token: bool | None = None,
    ) -> None:
        super().__init__(encoder, decoder, prior, settings, groups=groups, next_token=next_token)
        check_order(batches, groups)
        if isinstance(batches, Iterator):
            raise InputError("batches is read more than once, so it cannot be an iterator.")
        if every_n_epochs is not None:
            check_count("every_n_epochs", every_n_epochs)
        self.batches, self.every_n_epochs = batches, every_n_epochs
        self.history: dict[int, Measurement] = {}

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        # Records of later epochs are another fit's.
        self.history = {at: it for at, it in self.history.items() if at <= trainer.current_epoch}

    def on_validation_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        fitting = trainer.state.fn == "fit" and not trainer.sanity_checking
        if fitting and _monitored(trainer, at_epoch_end=False):
            self._measure(trainer, pl_module)

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        epochs = trainer.current_epoch + 1
        due = self.every_n_epochs and epochs % self.every_n_epochs == 0
        if due or _monitored(trainer, at_epoch_end=True):
            self.history[epochs] = self._measure(trainer, pl_module)

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        # Not on_fit_end, by when Lightning has moved the model to the CPU.
        if trainer.current_epoch not in self.history or averages_at_the_end(trainer):
            self.history[trainer.current_epoch] = self._measure(trainer, pl_module)

    def _measure(self, trainer: Trainer, module: LightningModule) -> Measurement:
        with undisturbed(module), averaged_weights(trainer, module):
            batches = map(trainer.strategy.batch_to_device, self.batches)
            options = asdict(self.settings)
            options.update(groups=self.groups, next_token=self.next_token)
            measurement = measure(self.encoder, self.decoder, batches, self.prior, **options)
        # Not module.log, which Lightning refuses in on_train_end.
        scalars = _scalars(measurement, "infogap")
        for name, value in scalars.items():
            trainer.callback_metrics[name] = torch.tensor(value, device=module.device)
        for logger in trainer.loggers:
            logger.log_metrics(scalars, step=trainer.global_step)
        return measurement


def _monitored(trainer: Trainer, *, at_epoch_end: bool) -> bool:
    """Whether a callback will read one of our columns after this epoch, or this validation."""

    def looks(callback: EarlyStopping | ModelCheckpoint) -> bool:
        if isinstance(callback, EarlyStopping):
            return callback._check_on_train_epoch_end == at_epoch_end
        every = callback.every_n_epochs
        due = bool(every and (trainer.current_epoch + 1) % every == 0)
        return due and callback._should_save_on_train_epoch_end(trainer) == at_epoch_end

    return any(
        isinstance(callback, EarlyStopping | ModelCheckpoint)
        and (callback.monitor or "").startswith("infogap/")
        and looks(callback)
        for callback in trainer.callbacks  # type: ignore[attr-defined]
    )


def _scalars(measurement: Measurement, prefix: str) -> dict[str, float]:
    columns = measurement.columns().items()
    return {f"{prefix}/{name}": float(it) for name, it in columns if isinstance(it, int | float)}
