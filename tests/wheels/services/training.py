"""training.py SIZE [slow]: trains for ever. With `slow`, the loader cannot keep up."""

import pathlib
import sys

import torch

SIZE = int(sys.argv[1])


class Pictures(torch.utils.data.Dataset):
    def __len__(self):
        return 10**7

    def __getitem__(self, index):
        if "slow" in sys.argv:
            index = sum(number % 3 for number in range(30_000))  # planted: starved_loop
        return torch.full((256,), index % 7 / 7), index % 10


torch.set_num_threads(1)
layers = torch.nn.Linear(256, SIZE), torch.nn.ReLU(), torch.nn.Linear(SIZE, SIZE), torch.nn.Linear(SIZE, 10)
model = torch.nn.Sequential(*layers)
optimizer = torch.optim.SGD(model.parameters(), 0.001)
for step, (pictures, labels) in enumerate(torch.utils.data.DataLoader(Pictures(), 32, num_workers=1)):
    optimizer.zero_grad()
    torch.nn.functional.cross_entropy(model(pictures), labels).backward()
    optimizer.step()
    if step == 5:
        pathlib.Path("ready").touch()
