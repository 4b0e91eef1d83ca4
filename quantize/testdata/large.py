"""Writes the full-size networks into a folder, with PyTorch's logits for them: large.py DIR"""

import json
import os
import sys
from pathlib import Path

import timm
import torch
import torchvision
import transformers
from huggingface_hub import hf_hub_download
from safetensors.torch import save_file

from networks import CIFAR, PaperResNet, case, seeded

os.makedirs(sys.argv[1], exist_ok=True)
os.chdir(sys.argv[1])
torch.manual_seed(1)
cases = []


def fetch(name, *files):
    """Links the hub's files into a folder of the model's name."""
    os.makedirs(name, exist_ok=True)
    for file in ("config.json", "model.safetensors", *files):
        Path(name, file).unlink(missing_ok=True)
        Path(name, file).symlink_to(hf_hub_download(name, file))
    return name


for name in ("resnet18.a1_in1k", "resnet34.a1_in1k", "resnet50.a1_in1k", "wide_resnet50_2.racm_in1k", "vgg16.tv_in1k", "inception_resnet_v2.tf_in1k"):
    model = timm.create_model(name, pretrained=True).eval()
    config = model.pretrained_cfg
    shape = *config["input_size"][1:], (config["mean"], config["std"])
    cases.append(case(model, fetch("timm/" + name), *shape))
torch.onnx.export(model, (torch.zeros(1, 3, 299, 299),), "inception_resnet_v2.onnx", dynamo=False)
cases.append(case(model, "inception_resnet_v2.onnx", *shape, Mean=config["mean"], Std=config["std"]))

for name in ("microsoft/resnet-18", "microsoft/resnet-50"):
    model = transformers.ResNetForImageClassification.from_pretrained(fetch(name, "preprocessor_config.json")).eval()
    cases.append(case(model, name, 224, 224))

for name in ("resnet101", "resnet152", "vgg19"):
    model = seeded(torchvision.models.get_model(name, num_classes=37), 224, 224)
    torch.save(model.state_dict(), name + ".pth")
    cases.append(case(model, name + ".pth", 224, 224))

model = seeded(PaperResNet((2, 2, 2, 2), 64, 37, "none", imagenet=True), 224, 224)
save_file(model.state_dict(), "plain18.safetensors")
cases.append(case(model, "plain18.safetensors", 224, 224, Shortcuts="none"))

for depth in (20, 56):
    model = seeded(PaperResNet([(depth - 2) // 6] * 3, 16, 10, "padded"), 32, 32)
    torch.save({"state_dict": model.state_dict()}, f"cifar{depth}.pth")
    cases.append(case(model, f"cifar{depth}.pth", 32, 32, CIFAR, Shortcuts="padded"))

Path("cases.json").write_text(json.dumps(cases))
