"""The plain network of the information-plane study, and its training."""

from collections.abc import Callable, Sequence

import torch
from pytorch_lightning import Callback, LightningModule
from pytorch_lightning.callbacks import LambdaCallback
from torch import Tensor, nn
from torch.nn.functional import cross_entropy
from torch.utils.data import BatchSampler, DataLoader, RandomSampler, TensorDataset

from infogap.encoders.layers import perceptron
from infogap.seeding import stream
from infogap.training.trainer import quiet_trainer

_ACTIVATIONS = {"relu": nn.ReLU, "tanh": nn.Tanh}


class Network(LightningModule):
    """A perceptron with Glorot's start, trained by plain SGD."""

    def __init__(self, hidden: Sequence[int], activation: str, lr: float, seed: int) -> None:
        super().__init__()
        with torch.random.fork_rng([]):
            self.body, width = perceptron((1, 28, 28), hidden, _ACTIVATIONS[activation])
            self.logits = nn.Linear(width, 10)
        start = stream(seed, "start")
        for layer in self.modules():
            if isinstance(layer, nn.Linear):
                nn.init.xavier_uniform_(layer.weight, generator=start)
                nn.init.zeros_(layer.bias)
        self.lr, self.seed = lr, seed

    @property
    def layers(self) -> list[str]:
        """Each hidden layer after its activation, then the logits."""
        return [*(f"body.{index}" for index in range(2, len(self.body), 2)), "logits"]

    def forward(self, x: Tensor) -> Tensor:
        return self.logits(self.body(x))

    def training_step(self, batch: list[Tensor]) -> Tensor:
        return cross_entropy(self(batch[0]), batch[1])

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.SGD(self.parameters(), self.lr)

    @torch.no_grad()
    def accuracy(self, x: Tensor, y: Tensor) -> float:
        return float((self(x).argmax(1) == y).double().mean())


def train(
    network: Network,
    x: Tensor,
    y: Tensor,
    batch_size: int,
    epochs: int,
    callback: Callback,
    after_epoch: Callable[[int], None],
) -> None:
    data, order = TensorDataset(x, y), stream(network.seed, "order")
    sampler = BatchSampler(RandomSampler(data, generator=order), batch_size, drop_last=False)
    report = LambdaCallback(
        on_train_epoch_end=lambda trainer, _: after_epoch(trainer.current_epoch + 1)
    )
    with quiet_trainer(torch.device("cpu"), [callback, report], epochs) as trainer:
        trainer.fit(network, DataLoader(data, None, sampler=sampler, generator=order))
