"""Networks as ONNX files."""

import logging
import warnings
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import onnx
import torch

FEW_CHANNELS = 8


def export_onnx(
    network: torch.nn.Module, example: torch.Tensor, inputs: Sequence[str], outputs: Sequence[str], **options: Any
) -> onnx.ModelProto:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        program = torch.onnx.export(
            network.cpu().eval(), (example,), input_names=inputs, output_names=outputs, verbose=False, **options
        )
    assert program is not None
    model = program.model_proto
    graph = model.graph
    # The exporter's notes hold stack traces, with the paths of the machine that trained.
    for part in (graph, *graph.node, *graph.value_info, *graph.input, *graph.output, *graph.initializer):
        part.ClearField("metadata_props")
    _pool_by_convolution(graph)
    return model


def _pool_by_convolution(graph: onnx.GraphProto) -> None:
    """ONNX Runtime's AveragePool is slow on a few channels. A depthwise convolution takes a third of the time."""
    shapes = {value.name: value.type.tensor_type.shape.dim for value in (*graph.input, *graph.value_info)}
    for number, node in enumerate(graph.node):
        if node.op_type != "AveragePool" or len(shapes.get(node.input[0], ())) != 4:
            continue
        options = {each.name: onnx.helper.get_attribute_value(each) for each in node.attribute}
        channels, kernel = shapes[node.input[0]][1].dim_value, options["kernel_shape"]
        if 0 < channels < FEW_CHANNELS and not any(options.get("pads", ())) and not options.get("ceil_mode"):
            weights = np.full((channels, 1, *kernel), 1 / np.prod(kernel), np.float32)
            graph.initializer.append(onnx.numpy_helper.from_array(weights, name := f"mean_{number}"))
            inputs, strides = [node.input[0], name], options.get("strides", [1, 1])
            node.CopyFrom(
                onnx.helper.make_node("Conv", inputs, node.output, node.name, group=channels, strides=strides)
            )


def quantise(model: onnx.ModelProto) -> bytes:
    """With int8 matrix products, which make a transformer 2.5 times as fast. Convolutions stay as they are.

    The model must take one image at a time: in a batch, one image's values would set the scale of the others'.
    """
    from onnxruntime.quantization import QuantType, quantize_dynamic

    del model.graph.value_info[:]  # The quantiser infers the shapes itself.
    logging.disable(logging.WARNING)  # It advises preprocessing, through the root logger.
    try:
        with TemporaryDirectory() as folder:
            # With seven-bit weights, sums cannot overflow on a processor without VNNI.
            options = {"per_channel": True, "reduce_range": True, "weight_type": QuantType.QInt8}
            quantize_dynamic(model, path := Path(folder, "model.onnx"), op_types_to_quantize=["MatMul"], **options)
            return path.read_bytes()
    finally:
        logging.disable(logging.NOTSET)
