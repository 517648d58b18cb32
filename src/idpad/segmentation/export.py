"""The network as a small ONNX file."""

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper

from .network import MobileUNet
from .views import CLOSE_UP


def to_onnx(network: MobileUNet) -> bytes:
    """A model from `views` to `maps`, for any batch and any sides that are multiples of 32."""
    example = torch.zeros((2, *CLOSE_UP[::-1], 3), dtype=torch.uint8)
    program = torch.onnx.export(
        network.cpu().eval(),
        (example,),
        input_names=["views"],
        output_names=["maps"],
        dynamic_shapes=(dict.fromkeys(range(3), torch.export.Dim.DYNAMIC),),
        verbose=False,
    )
    assert program is not None
    model = program.model_proto
    graph = model.graph
    # The exporter's notes hold stack traces, with the paths of the machine that trained.
    for part in (graph, *graph.node, *graph.value_info, *graph.input, *graph.output, *graph.initializer):
        part.ClearField("metadata_props")
    _halve_weights(graph)
    return model.SerializeToString()


def _halve_weights(graph: onnx.GraphProto) -> None:
    """Store kernels as float16. The runtime widens them once, on loading, so this costs no speed."""
    for weight in graph.initializer:
        if weight.data_type == onnx.TensorProto.FLOAT and len(weight.dims) == 4:
            name, stored = weight.name, f"{weight.name}.float16"
            weight.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(weight).astype(np.float16), stored))
            graph.node.insert(0, helper.make_node("Cast", [stored], [name], to=onnx.TensorProto.FLOAT))
