"""Fits a small network to generated data with PyTorch's DistributedDataParallel.

gpurun -H qs2:4,qs3:8 python examples/train_ddp.py
"""

import hashlib
import os

import torch
import torch.distributed as dist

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
    torch.cuda.set_device(int(os.environ["LOCAL_RANK"]) % torch.cuda.device_count())
    return torch.device("cuda")


def main() -> None:
    torch.set_num_threads(1)
    device = choose_device()
    dist.init_process_group("nccl" if device.type == "cuda" else "gloo")

    # Each rank has its own first weights and its own data, so only DDP can make them agree.
    generator = torch.manual_seed(dist.get_rank())
    network = torch.nn.Sequential(
        torch.nn.Linear(FEATURES, 16), torch.nn.Tanh(), torch.nn.Linear(16, 1)
    )
    model = torch.nn.parallel.DistributedDataParallel(network.to(device))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.05)

    losses = []
    for _ in range(STEPS):
        inputs, targets = make_batch(generator)
        optimizer.zero_grad()
        loss = torch.nn.functional.mse_loss(model(inputs.to(device)), targets.to(device))
        loss.backward()
        optimizer.step()
        losses.append(loss.item())

    print(
        f"rank {dist.get_rank()} of {dist.get_world_size()} over {dist.get_backend()}: "
        f"loss {losses[0]:.4f} -> {losses[-1]:.4f}, weights {fingerprint(model)}"
    )
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
