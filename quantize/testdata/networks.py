"""Networks that torchvision and timm lack, and what the two scripts beside this one share."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn

IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
CIFAR = (0.4914, 0.4822, 0.4465), (0.2023, 0.1994, 0.2010)


class Block(nn.Module):
    def __init__(self, inputs, outputs, stride, shortcuts):
        super().__init__()
        self.conv1, self.bn1 = nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False), nn.BatchNorm2d(outputs)
        self.conv2, self.bn2 = nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False), nn.BatchNorm2d(outputs)
        self.shortcuts, self.added = shortcuts, (outputs - inputs) // 2
        if self.added and shortcuts == "projected":
            self.shortcut = nn.Sequential(nn.Conv2d(inputs, outputs, 1, stride, bias=False), nn.BatchNorm2d(outputs))

    def forward(self, x):
        y = self.bn2(self.conv2(F.relu(self.bn1(self.conv1(x)))))
        if self.shortcuts == "none":
            return F.relu(y)
        if self.added and self.shortcuts == "padded":
            x = F.pad(x[:, :, ::2, ::2], (0, 0, 0, 0, self.added, self.added))
        elif self.added:
            x = self.shortcut(x)
        return F.relu(x + y)


class PaperResNet(nn.Module):
    """The ResNets and plain networks of He et al. 2015, for CIFAR or with ImageNet's stem."""

    def __init__(self, depths, width, classes, shortcuts, imagenet=False):
        super().__init__()
        self.conv1 = nn.Conv2d(3, width, *((7, 2, 3) if imagenet else (3, 1, 1)), bias=False)
        self.bn1, self.pool = nn.BatchNorm2d(width), nn.MaxPool2d(3, 2, 1) if imagenet else nn.Identity()
        for stage, depth in enumerate(depths):
            first = Block(width, 2 * width, 2, shortcuts) if stage else Block(width, width, 1, shortcuts)
            width = first.conv2.out_channels
            self.add_module(f"layer{stage + 1}", nn.Sequential(first, *(Block(width, width, 1, shortcuts) for _ in range(depth - 1))))
        self.linear = nn.Linear(width, classes)

    def forward(self, x):
        for layer in list(self.children())[:-1]:
            x = F.relu(layer(x)) if layer is self.bn1 else layer(x)
        return self.linear(x.mean((2, 3)))


def pictures(height, width, recipe=IMAGENET):
    """The two patterns that the Go tests draw as well."""
    y, x, channel = np.meshgrid(np.arange(height), np.arange(width), np.arange(3), indexing="ij")
    levels = np.stack([(x * x // n + x * y // 7 + y * (channel + 1) * n) % 256 for n in (1, 9)])
    return torch.tensor((levels / 255 - recipe[0]) / recipe[1], dtype=torch.float32).permute(0, 3, 1, 2).contiguous()


def seeded(model, height, width):
    """Gives batch norm the uneven gains and fitting statistics of a trained network."""
    for name, layer in model.named_modules():
        if isinstance(layer, nn.Conv2d):
            nn.init.kaiming_normal_(layer.weight)
        if isinstance(layer, nn.BatchNorm2d):
            # A trained block adds little to its shortcut. Without that, 50 of them are chaotic.
            layer.weight.data.uniform_(0.4, 1.2).mul_(0.2 if name.endswith("bn3") else 1)
            layer.bias.data.normal_(0.3, 0.2)
            layer.momentum = None
    if any(isinstance(layer, nn.BatchNorm2d) for layer in model.modules()):
        shades = sum(F.interpolate(torch.randn(8, 3, side, side), (height, width)) for side in (1, 3, 9, 27)) / 2
        with torch.no_grad():
            model.train()(shades)
    return model.eval()


def case(model, weights, height, width, recipe=IMAGENET, **options):
    """An entry of cases.json: the weights, the options that edged needs for them, and PyTorch's logits."""
    with torch.no_grad():
        logits = model(pictures(height, width, recipe))
    return {"Weights": str(weights), "Options": options, "Logits": getattr(logits, "logits", logits).flatten().tolist()}
