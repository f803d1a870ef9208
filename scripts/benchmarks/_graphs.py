"""The Gaussian encoder in a CUDA graph, as one would write it by hand: alone, and as a pack."""

import torch
from _baselines import VAE
from torch.nn import functional


def one_model(model, x, y, weight, epochs, batch_size=100):
    def loss(rows):
        draw, kl = model.encode(x[rows[0]])
        return functional.cross_entropy(model.decoder(draw()), y[rows[0]]) + weight * kl.mean()

    _train(list(model.parameters()), loss, 1, x, epochs, batch_size)


def plain_pack(models: list[VAE], x, y, weights, epochs, batch_size=100):
    """Stacked weights, batched products, autograd and fused Adam. ``weights`` has each λ."""
    each = list(zip(*(model.parameters() for model in models), strict=True))
    stacked = [torch.stack(same).detach().requires_grad_() for same in each]

    def layer(index, inputs):
        weight, bias = stacked[2 * index : 2 * index + 2]
        return torch.baddbmm(bias[:, None], inputs, weight.mT)

    def loss(rows):
        mean, log_var = layer(1, layer(0, x[rows]).relu()).chunk(2, 2)
        std = (0.5 * log_var).exp()
        kl = 0.5 * (mean * mean + std * std - log_var - 1).sum(2).mean(1)
        scores = layer(2, mean + std * torch.randn_like(std))
        risk = functional.cross_entropy(scores.flatten(0, 1), y[rows].flatten())
        return len(models) * risk + (weights * kl).sum()

    _train(stacked, loss, len(models), x, epochs, batch_size)
    with torch.no_grad():
        for same, trained in zip(each, stacked, strict=True):
            torch._foreach_copy_(same, trained.unbind())


def _train(parameters, loss, members, x, epochs, batch_size):
    optimiser = torch.optim.Adam(parameters, 1e-3, fused=True, capturable=True)
    rows = torch.arange(batch_size, device=x.device).repeat(members, 1)

    def step():
        optimiser.zero_grad()
        loss(rows).backward()
        optimiser.step()

    side, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):  # a capture needs the libraries and the optimiser warmed up
        for _ in range(3):
            step()
    torch.cuda.current_stream().wait_stream(side)
    with torch.cuda.graph(graph, stream=side):
        step()
    for _ in range(epochs):
        orders = torch.rand(members, len(x), device=x.device).argsort(1)
        for batch in orders.split(batch_size, 1):
            rows.copy_(batch)
            graph.replay()
