"""Scores other quantizers as `edged eval --against` scores edged: compare.py FLOAT.tflite CALIBRATION PHOTOS

FLOAT.tflite is timm/resnet18.a1_in1k from `edged quantize --precision fp32`, and PHOTOS holds labels.tsv. Each tool
runs with its defaults, per channel. ONNX graphs run as written, in float between their quantize and dequantize
nodes: the int8 kernels of ONNX Runtime and OpenVINO saturate on processors without VNNI, which is no fault of a quantizer.
"""

import sys
import tempfile
from pathlib import Path

import cv2
import nncf
import numpy as np
import onnx
import onnxruntime
import timm
import torch
from ai_edge_litert.interpreter import Interpreter
from ai_edge_quantizer import quantizer, recipe
from onnxruntime import quantization

float_tflite, calibration_dir, photo_dir = sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3])
rows = [line.split("\t") for line in (photo_dir / "labels.tsv").read_text().splitlines()]
rows = [row for row in rows if row[1].isdigit()]
work = tempfile.TemporaryDirectory()
float_onnx = work.name + "/float.onnx"


def load(path):
    rgb = cv2.resize(cv2.imread(str(path)), (224, 224), interpolation=cv2.INTER_AREA)[None, :, :, ::-1]
    return ((rgb / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)).astype(np.float32)


def feed(picture):
    return {"x": picture.transpose(0, 3, 1, 2).copy()}


def run_onnx(model):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.add_session_config_entry("session.disable_quant_qdq", "1")
    session = onnxruntime.InferenceSession(model, options)
    return lambda picture: session.run(None, feed(picture))[0]


def by_nncf():
    model = nncf.quantize(onnx.load(float_onnx), nncf.Dataset(calibration, feed), subset_size=len(calibration))
    return run_onnx(model.SerializeToString())


def by_onnxruntime():
    class Reader(quantization.CalibrationDataReader):
        feeds = map(feed, calibration)

        def get_next(self):
            return next(self.feeds, None)

    quantization.quantize_static(float_onnx, work.name + "/int8.onnx", Reader(), per_channel=True)
    return run_onnx(work.name + "/int8.onnx")


def by_ai_edge_quantizer():
    from ai_edge_litert import schema_py_generated as schema
    from ai_edge_litert.tools import flatbuffer_utils

    # It feeds a model through a signature, which edged's files do not have.
    model = flatbuffer_utils.read_model(float_tflite)
    signature, ends = schema.SignatureDefT(), (schema.TensorMapT(), schema.TensorMapT())
    for end, name, indices in zip(ends, ("x", "y"), (model.subgraphs[0].inputs, model.subgraphs[0].outputs)):
        end.name, end.tensorIndex = name, int(indices[0])
    signature.signatureKey, signature.inputs, signature.outputs = "main", [ends[0]], [ends[1]]
    model.signatureDefs = [signature]
    flatbuffer_utils.write_model(model, work.name + "/float.tflite")

    tool = quantizer.Quantizer(work.name + "/float.tflite")
    tool.load_quantization_recipe(recipe.static_wi8_ai8())
    result = tool.quantize(tool.calibrate({"main": [{"x": picture} for picture in calibration]}))
    runner = Interpreter(model_content=bytes(result.quantized_model)).get_signature_runner()
    scale, zero = runner.get_input_details()["x"]["quantization"]
    return lambda picture: runner(x=np.clip(np.round(picture / scale) + zero, -128, 127).astype(np.int8))["y"]


def classes(run):
    return np.array([run(load(photo_dir / row[0])).argmax() for row in rows])


calibration = [load(path) for path in sorted(calibration_dir.glob("*.JPEG"))]
network = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
torch.onnx.export(network, (torch.zeros(1, 3, 224, 224),), float_onnx, input_names=["x"], dynamo=False)
truth, reference = np.array([int(row[1]) for row in rows]), classes(run_onnx(float_onnx))
print(f"float: top-1 {np.mean(reference == truth):.2%}", flush=True)
for tool in (by_nncf, by_onnxruntime, by_ai_edge_quantizer):
    found = classes(tool())
    print(f"{tool.__name__[3:]}: top-1 {np.mean(found == truth):.2%}, agreement {np.mean(found == reference):.2%}", flush=True)
