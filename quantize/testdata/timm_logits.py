#!/usr/bin/env python3
"""Writes timm's logits for the pictures that TestFloatGraphMatchesTimm builds. Needs timm and PyTorch."""

from pathlib import Path

import timm
import torch

model = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
mean, std = (torch.tensor(model.pretrained_cfg[key]) for key in ("mean", "std"))
y, x, channel = torch.meshgrid(torch.arange(224), torch.arange(224), torch.arange(3), indexing="ij")
pictures = torch.stack([(x * x // n + x * y // 7 + y * (channel + 1) * n) % 256 for n in (1, 9)])
with torch.no_grad():
    logits = model(((pictures / 255 - mean) / std).permute(0, 3, 1, 2))
Path(__file__).with_suffix(".f32").write_bytes(logits.numpy().astype("<f4").tobytes())
