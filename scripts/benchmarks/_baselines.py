"""One model at a time, as a careful researcher would write it without infogap."""

import torch
from pytorch_lightning import LightningModule, Trainer
from pytorch_lightning.callbacks import WeightAveraging
from torch import nn
from torch.nn import functional
from torch.optim.swa_utils import get_ema_multi_avg_fn
from torch.utils.data import DataLoader, TensorDataset

UNITS = 256


class VAE(nn.Module):
    def __init__(self, inputs, classes):
        super().__init__()
        self.net = nn.Sequential(nn.Linear(inputs, 512), nn.ReLU(), nn.Linear(512, 2 * UNITS))
        self.decoder = nn.Linear(UNITS, classes)

    def encode(self, x):
        """A function that draws codes, and each sample's KL."""
        mean, log_var = self.net(x).float().chunk(2, 1)
        std = (0.5 * log_var).exp()
        kl = 0.5 * (mean * mean + std * std - log_var - 1).sum(1)
        return lambda: mean + std * torch.randn_like(std), kl


class DeepVIB(nn.Module):
    def __init__(self, inputs, classes):
        super().__init__()
        layers = [nn.Linear(inputs, 1024), nn.ReLU(), nn.Linear(1024, 1024), nn.ReLU()]
        self.net = nn.Sequential(*layers, nn.Linear(1024, 2 * UNITS))
        self.decoder = nn.Linear(UNITS, classes)
        for layer in (*self.net[::2], self.decoder):
            nn.init.xavier_uniform_(layer.weight)
            nn.init.zeros_(layer.bias)

    def encode(self, x):
        mean, z = self.net(2 * x - 1).chunk(2, 1)
        std = functional.softplus(z - 5)
        kl = (0.5 * (mean * mean + std * std - 1) - std.log()).sum(1)
        return lambda: mean + std * torch.randn_like(std), kl


class LogNormal(nn.Module):
    def __init__(self, inputs, classes):
        super().__init__()
        layers = [nn.Linear(inputs, 256), nn.Softplus(), nn.Linear(256, UNITS), nn.Softplus()]
        self.f, self.alpha = nn.Sequential(*layers), nn.Linear(inputs, UNITS)
        self.mean, self.log_std = nn.Parameter(torch.zeros(UNITS)), nn.Parameter(torch.zeros(UNITS))
        self.decoder = nn.Linear(UNITS, classes)

    def encode(self, x):
        f, alpha = self.f(x).float() + 1e-20, 0.7 * self.alpha(x).float().sigmoid() + 1e-20
        spread = (alpha * alpha + (f.log() - self.mean) ** 2) / (2 * (2 * self.log_std).exp())
        kl = (spread - alpha.log() + self.log_std - 0.5).sum(1)
        return lambda: f * (alpha * torch.randn_like(f)).exp(), kl


class RBM(nn.Module):
    def __init__(self, inputs, classes):
        super().__init__()
        self.hidden, self.visible_bias = nn.Linear(inputs, UNITS), nn.Parameter(torch.zeros(inputs))
        nn.init.normal_(self.hidden.weight, std=0.01)
        self.decoder = nn.Linear(UNITS, classes)

    def encode(self, x):
        p = self.hidden(x).sigmoid().clamp(1e-7, 1 - 1e-7)
        mean = p.mean(0)
        kl = (p * (p / mean).log() + (1 - p) * ((1 - p) / (1 - mean)).log()).sum(1)
        return lambda: bernoulli(p), kl

    @torch.no_grad()
    def set_gradients(self, v, weight):
        p = self.hidden(v).float().sigmoid()
        v_1 = (bernoulli(p) @ self.hidden.weight + self.visible_bias).sigmoid()
        p_1 = self.hidden(v_1).float().sigmoid()
        statistics = (p_1.T @ v_1).float() - p.T @ v
        self.hidden.weight.grad = statistics.div_(len(v)).add_(self.hidden.weight, alpha=weight)
        self.hidden.bias.grad, self.visible_bias.grad = (p_1 - p).mean(0), (v_1 - v).mean(0)
        return functional.mse_loss(v_1, v)


MODELS = {"vae": VAE, "lognormal": LogNormal, "rbm": RBM}


def bernoulli(p):
    return (torch.rand_like(p) < p).float()


def stages(model, x, weight, epochs, fused):
    """Each stage's inputs, epochs, optimiser and step. A step returns what is logged."""

    def variational(x, y):
        draw, kl = model.encode(x)
        risk = functional.cross_entropy(model.decoder(draw()), y)
        return risk + weight * kl.mean()

    def head(p, y):
        return functional.cross_entropy(model.decoder(bernoulli(p)), y)

    def sgd(parameters):
        return torch.optim.SGD(parameters, 0.1, momentum=0.9, fused=fused)

    if not isinstance(model, RBM):
        yield x, epochs, torch.optim.Adam(model.parameters(), 1e-3, fused=fused), variational
        return
    parameters = [*model.hidden.parameters(), model.visible_bias]
    yield x, epochs, sgd(parameters), lambda v, _: model.set_gradients(v, weight)
    probabilities = model.hidden(x).detach().sigmoid()
    yield probabilities, round(2.5 * epochs), sgd(model.decoder.parameters()), head


def tuned_loop(model, x, y, weight, epochs, batch_size=100, autocast=False):
    """Data on the device, a fused optimiser, and no logging."""
    for inputs, length, optimiser, step in stages(model, x, weight, epochs, fused=True):
        for _ in range(length):
            for rows in torch.randperm(len(x), device=x.device).split(batch_size):
                optimiser.zero_grad()
                with torch.autocast(x.device.type, torch.bfloat16, enabled=autocast):
                    loss = step(inputs[rows], y[rows])
                if loss.requires_grad:
                    loss.backward()
                optimiser.step()


class _Module(LightningModule):
    def __init__(self, model, optimiser, step):
        super().__init__()
        self.model, self.optimiser, self.step = model, optimiser, step
        self.automatic_optimization = not isinstance(model, RBM)

    def configure_optimizers(self):
        return self.optimiser

    def training_step(self, batch):
        if not self.automatic_optimization:
            self.optimiser.zero_grad()
        loss = self.step(*batch)
        self.log("loss", loss)
        if not self.automatic_optimization:
            if loss.requires_grad:
                self.manual_backward(loss)
            self.optimizers().step()
        return loss


def plain_lightning(model, x, y, weight, epochs, batch_size=100):
    """A DataLoader, the default optimiser, and one logged value."""
    for inputs, length, optimiser, step in stages(model, x, weight, epochs, fused=None):
        _fit(_Module(model, optimiser, step), inputs, y, length, batch_size)


def deep_vib_in_lightning(model, x, y, weight, epochs, batch_size=100):
    """The same with Deep VIB's optimiser, schedule and moving average. It has no validation."""
    ((*_, step),) = stages(model, x, weight, epochs, fused=None)
    adam = torch.optim.Adam(model.parameters(), 1e-4, betas=(0.5, 0.999))
    scheduled = {"optimizer": adam, "lr_scheduler": torch.optim.lr_scheduler.StepLR(adam, 2, 0.97)}
    average = WeightAveraging(use_buffers=False, multi_avg_fn=get_ema_multi_avg_fn(0.999))
    _fit(_Module(model, scheduled, step), x, y, epochs, batch_size, average)


def _fit(module, x, y, epochs, batch_size, *callbacks):
    trainer = Trainer(
        accelerator=x.device.type,
        devices=1,
        max_epochs=epochs,
        callbacks=list(callbacks),
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    )
    trainer.fit(module, DataLoader(TensorDataset(x.cpu(), y.cpu()), batch_size, shuffle=True))
    module.to(x.device)


@torch.no_grad()
def measure(model, x, y, draws=128):
    """The risk, the paper's gap estimate and its information bound: less than infogap measures."""
    draw, kl = model.encode(x)
    each = (
        functional.cross_entropy(model.decoder(draw()), y, reduction="none") for _ in range(draws)
    )
    losses = sum(each) / draws
    reference, rest = losses[: len(losses) // 2], losses[len(losses) // 2 :]
    gaps = rest[: len(rest) // 100 * 100].view(-1, 100).mean(1) - reference.mean()
    return float(losses.mean()), float(gaps.abs().quantile(0.95)), float(kl.mean())
