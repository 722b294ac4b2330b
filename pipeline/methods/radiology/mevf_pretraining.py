"""Pre-training MEVF's two branches on one dataset's training images."""

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn
from torch.func import functional_call
from torch.nn import functional as F

from pipeline.errors import UserError
from pipeline.methods.radiology.mevf import AutoEncoder, ImageBranches, MamlBranch
from pipeline.methods.radiology.settings import Mevf, MevfPretraining

TASKS, WAYS, SHOTS = 5, 3, 3  # tasks a step; classes a task; support images, and queries, a class
INNER_RATE, RATE, BATCH = 0.1, 0.001, 32


def class_members(train: pd.DataFrame) -> list[np.ndarray]:
    """The classes that can fill a task, as places among the distinct training images."""
    classes = train.drop_duplicates("image")["image_class"].to_numpy(dtype=object)
    members = [np.flatnonzero(classes == name) for name in sorted(set(classes) - {""})]
    members = [places for places in members if len(places) >= 2 * SHOTS]
    if len(members) < 2:
        raise UserError(
            f"MAML needs two classes of {2 * SHOTS} training images each, by body part and modality"
        )
    return members


def task_loss(learner: nn.Module, support: Tensor, query: Tensor, labels: Tensor) -> Tensor:
    """The loss on `query` after one gradient step on `support`, differentiable through it."""
    weights = dict(learner.named_parameters())
    loss = F.cross_entropy(learner(support), labels)
    slopes = torch.autograd.grad(loss, list(weights.values()), create_graph=True)
    adapted = {
        name: weight - INNER_RATE * slope
        for (name, weight), slope in zip(weights.items(), slopes, strict=True)
    }
    return F.cross_entropy(functional_call(learner, adapted, query), labels)


def meta_train(
    branch: MamlBranch, pixels: Tensor, members: list[np.ndarray], settings: Mevf
) -> list[float]:
    """MAML (Finn et al. 2017), with a head that is then dropped. Returns each step's loss."""
    random, ways = np.random.default_rng(0), min(WAYS, len(members))
    learner = nn.Sequential(branch, nn.Linear(settings.channels, ways)).to(pixels.device)
    optimizer = torch.optim.Adam(learner.parameters(), RATE)
    labels = torch.arange(ways, device=pixels.device).repeat_interleave(SHOTS)
    losses = []
    for _ in range(settings.maml_steps):
        optimizer.zero_grad()
        total = pixels.new_zeros(())
        for _ in range(TASKS):
            chosen = random.permutation(len(members))[:ways]
            places = np.stack([random.permutation(members[x])[: 2 * SHOTS] for x in chosen])
            support, query = (pixels[half.flatten()] for half in np.split(places, 2, axis=1))
            total = total + task_loss(learner, support, query, labels) / TASKS
        total.backward()
        optimizer.step()
        losses.append(total.item())
    return losses


def denoise(auto_encoder: AutoEncoder, pixels: Tensor, settings: Mevf) -> list[float]:
    """Learn to restore images from Gaussian noise. Returns each step's mean squared error."""
    optimizer = torch.optim.Adam(auto_encoder.parameters(), RATE)
    losses = []
    for _ in range(settings.denoising_steps):
        clean = pixels[torch.randperm(len(pixels))[:BATCH]]
        noisy = clean + settings.noise * torch.randn_like(clean)
        loss = F.mse_loss(auto_encoder.decode(auto_encoder.encode(noisy)), clean)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return losses


def pretrain(
    train: pd.DataFrame, pixels: Tensor, settings: MevfPretraining
) -> tuple[dict[str, Tensor], dict[str, list[float]]]:
    """The weights of `ImageBranches`, and both losses at each step.

    Args:
        pixels: (images, height, width), the distinct images of `train` in its order.
    """
    members = class_members(train)
    torch.manual_seed(0)
    eyes = ImageBranches(settings.mevf.channels).to(pixels.device)
    losses = {
        "denoising": denoise(eyes.auto_encoder, pixels, settings.mevf),
        "maml": meta_train(eyes.maml, pixels, members, settings.mevf),
    }
    return eyes.state_dict(), losses
