"""Fits a small network to generated data with Horovod.

gpurun -H qs2:4,qs3:8 python examples/train_horovod.py
"""

import hashlib

import horovod.torch as hvd
import torch

STEPS = 60
FEATURES = 8


def make_batch(generator: torch.Generator) -> "tuple[torch.Tensor, torch.Tensor]":
    inputs = torch.randn(64, FEATURES, generator=generator)
    return inputs, inputs @ torch.linspace(-1, 1, FEATURES).unsqueeze(1)


def fingerprint(model: torch.nn.Module) -> str:
    weights = torch.nn.utils.parameters_to_vector(model.parameters())
    return hashlib.sha256(repr(weights.tolist()).encode()).hexdigest()[:16]


def choose_device() -> torch.device:
    if not torch.cuda.is_available():
        return torch.device("cpu")
    # With --ranks-per-gpu, a rank sees just the one GPU that it shares.
    torch.cuda.set_device(hvd.local_rank() % torch.cuda.device_count())
    return torch.device("cuda")


def main() -> None:
    hvd.init()
    torch.set_num_threads(1)
    device = choose_device()

    # Each rank has its own first weights and its own data, so only Horovod can make them agree.
    generator = torch.manual_seed(hvd.rank())
    model = torch.nn.Sequential(
        torch.nn.Linear(FEATURES, 16), torch.nn.Tanh(), torch.nn.Linear(16, 1)
    ).to(device)
    hvd.broadcast_parameters(model.state_dict(), root_rank=0)
    optimizer = hvd.DistributedOptimizer(
        torch.optim.SGD(model.parameters(), lr=0.05), named_parameters=model.named_parameters()
    )

    losses = []
    for _ in range(STEPS):
        inputs, targets = make_batch(generator)
        optimizer.zero_grad()
        loss = torch.nn.functional.mse_loss(model(inputs.to(device)), targets.to(device))
        loss.backward()
        optimizer.step()
        losses.append(loss.item())

    print(
        f"rank {hvd.rank()} of {hvd.size()} over {'Gloo' if hvd.gloo_enabled() else 'MPI'}: "
        f"loss {losses[0]:.4f} -> {losses[-1]:.4f}, weights {fingerprint(model)}"
    )


if __name__ == "__main__":
    main()
