"""Trains a small convolutional network and a transformer layer on one thread, for ever."""

import torch
from torch import nn

torch.set_num_threads(1)
images = nn.Sequential(nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten(2))
model = nn.Sequential(images, nn.Linear(49, 32), nn.TransformerEncoderLayer(32, 4, 64), nn.Flatten())
optimizer = torch.optim.AdamW(model.parameters())


def step() -> None:
    optimizer.zero_grad()
    nn.functional.cross_entropy(model(torch.randn(8, 3, 16, 16)), torch.randint(10, (8,))).backward()
    optimizer.step()


step()
print("ready", flush=True)
while True:
    step()
