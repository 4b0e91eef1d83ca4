"""Prints the best class of each picture in a file of raw RGB bytes, by LiteRT's stock interpreter.

usage: interpret.py MODEL PICTURES
A quantized input gets the bytes as they are, and a float one gets them from 0 to 1.
"""
import sys

import numpy as np
from ai_edge_litert.interpreter import Interpreter

interpreter = Interpreter(sys.argv[1])
interpreter.allocate_tensors()
(taken,), (given,) = interpreter.get_input_details(), interpreter.get_output_details()
for picture in np.fromfile(sys.argv[2], np.uint8).reshape(-1, *taken["shape"]):
    values = {np.uint8: picture, np.int8: picture.astype(int) - 128, np.float32: picture / 255}[taken["dtype"]]
    interpreter.set_tensor(taken["index"], values.astype(taken["dtype"]))
    interpreter.invoke()
    print(interpreter.get_tensor(given["index"]).argmax())
