"""A callback that records the information plane of a model's layers as it trains."""

from collections.abc import Callable, Collection, Sequence
from contextlib import ExitStack
from dataclasses import asdict
from functools import partial
from typing import Any

import torch
from numpy.typing import ArrayLike
from pytorch_lightning import Callback, LightningModule, Trainer
from torch import Tensor, distributions, nn

from infogap.domains import COUNT, POSITIVE, check_unmasked
from infogap.errors import InputError
from infogap.laws import Law, as_law
from infogap.laws.law import concatenated
from infogap.measures.binning import binned_information
from infogap.measures.kernel_density import kernel_density_brackets
from infogap.measures.law_plane import law_plane
from infogap.measures.plug_in import symbols
from infogap.measures.pool.guard import undisturbed
from infogap.training.averaging import averaged_weights, averages_at_the_end

NOISE_VARIANCES, BIN_WIDTH = (0.1,), 0.5


class InformationPlane(Callback):
    """Records I(X;T) and I(T;Y) of the named layers, before training and after each epoch.

    Measuring does not change the training, and checkpoints keep the rows. Under weight averaging
    the average is measured.

    A layer may return a law, from `infogap.laws` or `torch.distributions`. No noise is added to
    its own, so it has one row an epoch, with `noise_variance` 0 and the fields of `LawPlane`.

    Args:
        layers: Names from `named_modules()`. Of several outputs of a layer, the first is taken.
        x, y: The fixed samples and their labels.
        noise_variances: Of the Gaussian noise that is added to a layer. Each gives a row.
        bin_width: For the binned estimates.
        epochs: Those after which to measure, by default all. Epoch 0 is always measured.
        batch_size: How many samples the model gets at once.
        forward: `forward(module, x)` runs a model whose own `forward` does not take x.

    Attributes:
        rows: A dict for each epoch, layer and noise variance. Where the activations are finite it
            has the fields of `KernelDensityBrackets`, `binned_input` and `binned_label`.

    Examples:
        >>> import pytorch_lightning as pl
        >>> class Model(pl.LightningModule):
        ...     def __init__(self):
        ...         super().__init__()
        ...         self.net = torch.nn.Linear(3, 3)
        ...     def forward(self, x):
        ...         return self.net(x)
        ...     def training_step(self, batch):
        ...         return torch.nn.functional.cross_entropy(self.net(batch[0]), batch[1])
        ...     def configure_optimizers(self):
        ...         return torch.optim.SGD(self.parameters(), lr=1)
        >>> model, x = Model(), torch.randn(200, 3)
        >>> loader = torch.utils.data.DataLoader(list(zip(x, x.argmax(1))), batch_size=50)
        >>> callback = InformationPlane(["net"], x, x.argmax(1))
        >>> quiet = dict(logger=False, enable_progress_bar=False, enable_model_summary=False)
        >>> quiet.update(enable_checkpointing=False)
        >>> pl.Trainer(max_epochs=2, callbacks=[callback], **quiet).fit(model, loader)
        >>> [row["epoch"] for row in callback.rows], round(callback.rows[-1]["label_upper"], 1)
        ([0, 1, 2], 1.1)
    """

    def __init__(
        self,
        layers: Sequence[str],
        x: Tensor,
        y: ArrayLike,
        *,
        noise_variances: Sequence[float] = NOISE_VARIANCES,
        bin_width: float = BIN_WIDTH,
        epochs: Collection[int] | None = None,
        batch_size: int = 1000,
        forward: Callable[..., object] | None = None,
    ) -> None:
        self.layers = list(dict.fromkeys([layers] if isinstance(layers, str) else layers))
        check_unmasked("x", x)
        self.x, self.y = torch.as_tensor(x), symbols("y", y)
        if not self.layers:
            raise InputError("layers is empty.")
        if len(self.x) != len(self.y):
            raise InputError(f"x has {len(self.x)} samples but y has {len(self.y)}.")
        POSITIVE.check(bin_width=bin_width)
        COUNT.check(batch_size=batch_size)
        self.noise_variances = POSITIVE.array("noise_variances", noise_variances).ravel().tolist()
        self.bin_width, self.epochs, self.batch_size = bin_width, epochs, batch_size
        self.forward = forward or (lambda module, x: module(x))
        self.rows: list[dict[str, Any]] = []

    @property
    def state_key(self) -> str:
        return self._generate_state_key(layers=self.layers)

    def state_dict(self) -> dict[str, Any]:
        return {"rows": list(self.rows)}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.rows = list(state_dict["rows"])

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.ckpt_path is None and trainer.current_epoch == 0:
            self.rows = []
        with averaged_weights(trainer, pl_module):
            self.record(pl_module, trainer.current_epoch)

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if self.epochs is None or trainer.current_epoch + 1 in self.epochs:
            with averaged_weights(trainer, pl_module):
                self.record(pl_module, trainer.current_epoch + 1)

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        epoch = trainer.current_epoch
        if averages_at_the_end(trainer) and self.rows and self.rows[-1]["epoch"] == epoch:
            self.rows = [row for row in self.rows if row["epoch"] != epoch]
            with averaged_weights(trainer, pl_module):
                self.record(pl_module, epoch)

    def record(self, module: LightningModule, epoch: int) -> None:
        """Measure now, unless this epoch has its rows, as it may after resuming."""
        if self.rows and self.rows[-1]["epoch"] == epoch:
            return
        outputs = self._outputs(module)
        is_set = (tuple(self.noise_variances), self.bin_width) != (NOISE_VARIANCES, BIN_WIDTH)
        if is_set and all(isinstance(output, Law) for output in outputs.values()):
            raise InputError("noise_variances and bin_width do not apply: every layer gives a law.")
        for layer, output in outputs.items():
            rows = self._of_law(output) if isinstance(output, Law) else self._of_tensor(output)
            self.rows += [{"epoch": epoch, "layer": layer} | row for row in rows]

    def _of_law(self, law: Law) -> list[dict[str, Any]]:
        is_finite = all(parameter.isfinite().all() for parameter in law.parameters)
        return [{"noise_variance": 0.0} | (asdict(law_plane(law, self.y)) if is_finite else {})]

    def _of_tensor(self, activations: Tensor) -> list[dict[str, Any]]:
        rows = [{"noise_variance": variance} for variance in self.noise_variances]
        if activations.isfinite().all():
            binned = binned_information(activations, self.y, self.bin_width)
            for row in rows:
                row |= asdict(kernel_density_brackets(activations, self.y, row["noise_variance"]))
                row |= {"binned_input": binned.input, "binned_label": binned.label}
        return rows

    def _outputs(self, module: LightningModule) -> dict[str, Tensor | Law]:
        named = dict(module.named_modules(remove_duplicate=False))
        if missing := [layer for layer in self.layers if layer not in named]:
            choices = ", ".join(name for name in named if name)
            raise InputError(f"The model has no layer {missing[0]!r}. Choose from: {choices}.")
        outputs: dict[str, list[Any]] = {layer: [] for layer in self.layers}

        def keep(layer: str, _module: nn.Module, _inputs: object, output: Any) -> None:
            first = output[0] if isinstance(output, tuple | list) else output
            # A copy, since the next layer may work in place.
            if isinstance(first, Tensor):
                outputs[layer].append(first.to("cpu", copy=True))
            elif isinstance(first, Law | distributions.Distribution):
                outputs[layer].append(as_law(first).flat().map(lambda p: p.to("cpu", copy=True)))
            else:
                kind = type(first).__name__
                raise InputError(f"Layer {layer!r} returns a {kind}, not a tensor or a law.")

        with ExitStack() as hooks, undisturbed(module):
            for layer in self.layers:
                hooks.enter_context(named[layer].register_forward_hook(partial(keep, layer)))
            for done, x in enumerate(self.x.split(self.batch_size), 1):
                dtype = module.dtype if x.is_floating_point() else x.dtype
                self.forward(module, x.to(module.device, dtype))
                for layer, parts in outputs.items():
                    if len(parts) != done or parts[-1].shape[:1] != x.shape[:1]:
                        raise InputError(
                            f"Layer {layer!r} must run once in a forward pass and return one row "
                            f"a sample, but for {len(x)} samples it returned the shapes "
                            f"{[list(part.shape) for part in parts[done - 1 :]]}."
                        )
        return {layer: _joined(parts) for layer, parts in outputs.items()}


def _joined(parts: list[Any]) -> Tensor | Law:
    return torch.cat(parts) if isinstance(parts[0], Tensor) else concatenated(parts)
