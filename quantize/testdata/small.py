"""Writes the folder small: tiny networks in every format, and PyTorch's logits for them.

Run it in the environment that `make test-models` sets up: build/reference/bin/python quantize/testdata/small.py
"""

import argparse
import json
import os
import shutil
from pathlib import Path

import numpy as np
import onnx
import timm
import torch
import torchvision
import transformers
from safetensors.torch import save_file
from torch import nn

from networks import CIFAR, IMAGENET, PaperResNet, case, seeded

folder = Path(__file__).parent / "small"
shutil.rmtree(folder, ignore_errors=True)
folder.mkdir()
os.chdir(folder)
torch.manual_seed(1)
cases = []


def add(model, name, height, width, *recipe, **options):
    cases.append(case(model, name, height, width, *recipe, **options))


def export(model, name, height, width, **options):
    torch.onnx.export(model, (torch.zeros(1, 3, height, width),), name, input_names=["x"], verbose=False, **options)
    stored = onnx.load(name, load_external_data=False)
    for node in stored.graph.node:  # They hold the paths of this computer.
        del node.metadata_props[:]
    Path(name).write_bytes(stored.SerializeToString())


def resnet(block, **options):
    return timm.models.ResNet(block, (2, 1, 1, 1), channels=(8, 12, 16, 20), **{"num_classes": 6} | options)


def narrow_stem(model):
    """timm's stem always has 64 filters."""
    first = model.layer1[0]
    model.conv1, model.bn1 = nn.Conv2d(3, 8, 7, 2, 3, bias=False), nn.BatchNorm2d(8)
    first.conv1 = nn.Conv2d(8, first.conv1.out_channels, first.conv1.kernel_size, 1, first.conv1.padding, bias=False)
    outputs = first.downsample[0].out_channels
    first.downsample = None if outputs == 8 else nn.Sequential(nn.Conv2d(8, outputs, 1, bias=False), nn.BatchNorm2d(outputs))
    return model


# timm's folder, with a recipe of its own.
basic, recipe = seeded(narrow_stem(resnet(timm.models.resnet.BasicBlock)), 64, 64), ((0.5, 0.4, 0.3), (0.3, 0.25, 0.2))
os.mkdir("timm")
save_file(basic.state_dict(), "timm/model.safetensors")
config = {"input_size": [3, 64, 64], "mean": recipe[0], "std": recipe[1]}
Path("timm/config.json").write_text(json.dumps({"architecture": "resnet18", "label_names": list("abcdef"), "pretrained_cfg": config}))
add(basic, "timm", 64, 64, recipe)
add(basic, "timm", 57, 71, recipe, Height=57, Width=71)
flipped = [values[::-1] for values in IMAGENET]
add(lambda x: basic(x.flip(1)), "timm", 64, 64, flipped, Channels="bgr", Mean=IMAGENET[0], Std=IMAGENET[1])

# A wide bottleneck ResNet with a new head, from the middle of training on several GPUs, in half precision.
wide = narrow_stem(resnet(timm.models.resnet.Bottleneck, base_width=96))
wide.fc = nn.Sequential(nn.Dropout(), nn.Linear(80, 5))
wide = seeded(wide, 64, 64).to(memory_format=torch.channels_last).half()
state = {"module." + name: tensor for name, tensor in wide.state_dict().items()}
optimizer = {"state": {0: {"momentum_buffer": torch.ones(3)}}, "param_groups": [{"lr": 0.1, "betas": (0.9, 0.99)}]}
torch.save({"epoch": 3, "state_dict": state, "optimizer": optimizer, "args": argparse.Namespace(lr=0.1), "best": np.float64(0.9)}, "checkpoint.pth")
add(wide.float(), "checkpoint.pth", 64, 64, Height=64, Width=64)
export(wide.to(memory_format=torch.contiguous_format), "bottleneck.onnx", 64, 64, dynamo=True)
add(wide, "bottleneck.onnx", 64, 64)

# transformers, with the original paper's strides.
config = transformers.ResNetConfig(
    embedding_size=8, hidden_sizes=[16, 32], depths=[1, 2], downsample_in_bottleneck=True, id2label=dict(enumerate("abc")))
hugging = seeded(transformers.ResNetForImageClassification(config), 48, 48)
hugging.save_pretrained("transformers")
Path("transformers/preprocessor_config.json").write_text(json.dumps({"image_mean": recipe[0], "image_std": recipe[1], "size": {"shortest_edge": 48}}))
add(hugging, "transformers", 48, 48, recipe)

# CIFAR's ResNets, and a plain network.
padded = seeded(PaperResNet((1, 1, 1), 4, 10, "padded"), 32, 32)
torch.save({"model": padded.state_dict(), "best": 91.7}, "legacy.pt", _use_new_zipfile_serialization=False)
add(padded, "legacy.pt", 32, 32, CIFAR, Shortcuts="padded")
export(padded, "padded.onnx", 32, 32, dynamo=False)
add(padded, "padded.onnx", 32, 32)
export(padded, "padded-dynamo.onnx", 32, 32, dynamo=True, external_data=False)
add(padded, "padded-dynamo.onnx", 32, 32)
projected = seeded(PaperResNet((1, 1, 1), 4, 10, "projected"), 32, 32).bfloat16()
torch.save(dict(projected.state_dict(keep_vars=True)), "bfloat16.bin", pickle_protocol=4)
add(projected.float(), "bfloat16.bin", 32, 32, CIFAR)
plain = seeded(PaperResNet((1, 1), 4, 1, "none", imagenet=True), 64, 64)
save_file(plain.half().state_dict(), "plain.safetensors")
add(lambda x: nn.functional.pad(plain.float()(x), (1, 0)), "plain.safetensors", 64, 64, Shortcuts="none", Height=64, Width=64)

# VGG, with and without batch norm.
for name, norm in (("vgg.pth", False), ("vgg-bn.pth", True)):
    vgg = torchvision.models.VGG.__new__(torchvision.models.VGG)
    nn.Module.__init__(vgg)
    vgg.features, vgg.avgpool = torchvision.models.vgg.make_layers([4, 4, "M", 8, "M", 8, 8, "M"], norm), nn.Identity()
    vgg.classifier = nn.Sequential(nn.Linear(8 * 4 * 5, 24), nn.ReLU(), nn.Dropout(), nn.Linear(24, 24), nn.ReLU(), nn.Dropout(), nn.Linear(24, 7))
    torch.save(seeded(vgg, 32, 40).state_dict(), name)
    add(vgg, name, 32, 40, Height=32, Width=40)


class Mixed(nn.Module):
    """The layers of Inception-ResNet-v2 and of pre-activation ResNets, behind a normalization of its own."""

    def __init__(self):
        super().__init__()
        unit = timm.layers.ConvNormAct
        self.stem, self.point, self.pooled = unit(3, 8, 3, stride=2, padding=0), unit(8, 4, 1), unit(8, 4, 1)
        self.lines = nn.Sequential(nn.Conv2d(8, 6, (1, 7), padding=(0, 3)), nn.ReLU(), nn.Conv2d(6, 4, (7, 1), padding=(3, 0)), nn.ReLU())
        self.join, self.norm, self.halve = nn.Conv2d(12, 8, 1), nn.BatchNorm2d(8), unit(8, 8, 3, stride=2, padding=0)
        self.head = nn.Linear(16 * 3 * 3, 9)

    def forward(self, x):
        F = nn.functional
        x = self.stem((x - torch.tensor(IMAGENET[0]).view(1, 3, 1, 1)) / torch.tensor(IMAGENET[1]).view(3, 1, 1))
        branches = self.point(x), self.lines(x), self.pooled(F.avg_pool2d(x, 3, 1, 1, count_include_pad=False))
        x = F.relu(self.norm(x + 0.17 * self.join(torch.cat(branches, 1))))
        x = F.max_pool2d(torch.cat((self.halve(x), F.max_pool2d(x, 3, 2)), 1), 3, 2, ceil_mode=True)
        x = F.avg_pool2d(x, 3, 2, 1)
        return self.head(x.view(x.size(0), -1))


mixed = seeded(Mixed(), 51, 51)
export(nn.Sequential(mixed, nn.Softmax(1)).eval(), "mixed.onnx", 51, 51, dynamo=False, dynamic_axes={"x": {0: "batch"}})
add(mixed, "mixed.onnx", 51, 51, ((0, 0, 0), (1, 1, 1)))

# What must be refused.
small = nn.Sequential(nn.Conv2d(3, 2, 1), nn.GELU(), nn.Hardswish(), nn.Flatten(), nn.Linear(32, 2)).eval()
export(small, "unsupported.onnx", 4, 4, dynamo=False, opset_version=20)
torch.save(small, "whole.pt")
torch.save({"weight": torch.ones(1).expand(30000, 30000)}, "expanded.pt")
Path("cases.json").write_text("[\n" + ",\n".join(json.dumps(c) for c in cases) + "\n]\n")
