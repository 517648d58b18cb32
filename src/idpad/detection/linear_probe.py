"""A linear head on frozen features: ridge regression of each species against bona fide."""

from typing import NamedTuple

import numpy as np
import onnx
import pandas as pd
import scipy.linalg
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

from ..metrics.scores import Floats
from ..vocabulary import BONA_FIDE

Vectors = NDArray[np.float32]

INTERCEPT = 10.0
"""Added to the kernel, where it acts as an intercept that is hardly penalised."""
FEW_SUBJECTS = 20
CLEARANCE = 2.5
"""With few subjects of a species, its boundary stays at least this many deviations from the bona fide mean."""
MIN_SLOPE, MAX_LOG_ODDS = 0.25, 8.0


class LinearHead(NamedTuple):
    """`features @ matrix + bias` is each species' log-odds against bona fide."""

    matrix: Vectors
    bias: Vectors

    def to_onnx(self) -> bytes:
        node = helper.make_node("Gemm", ["features", "matrix", "bias"], ["evidence"])
        return _model(node, len(self.matrix), len(self.bias), self._asdict())


def fit_linear_head(
    features: Vectors, rows: pd.DataFrame, species: list[str], penalty: float, recovered_weight: float
) -> tuple[LinearHead, Vectors]:
    """The head, and each image's evidence for each species as it would be had its person been left out.

    `rows` has the `label`, `group` and `origin` of each row of `features`, which has shape (images, features). There
    are more features than images, so the regression is solved on the images' inner products.
    """
    standard = features - (mean := features.mean(0))
    standard *= (scale := _scale_of_centred(standard) / np.float32(np.sqrt(features.shape[1])))
    weights = np.where(rows["origin"] == "attacker", recovered_weight, 1.0)
    # No regression needs the inner products of two different species, which are most of them.
    bona_fide = standard[first := np.flatnonzero(rows["label"] == BONA_FIDE)]
    shared = bona_fide @ bona_fide.T
    columns, biases, left_out = [], [], []
    for name in species:
        attacks = standard[second := np.flatnonzero(rows["label"] == name)]
        across = attacks @ bona_fide.T
        kernel = np.block([[shared, across.T], [across, attacks @ attacks.T]]) + np.float32(INTERCEPT)
        own = np.concatenate([first, second])
        attack, groups = np.arange(len(own)) >= len(first), rows["group"].iloc[own]
        coefficients, predicted = _solve(kernel, attack, weights[own], groups, penalty)
        slope, boundary = log_odds_scale(predicted, attack, few=groups[attack].nunique() < FEW_SUBJECTS)
        direction = coefficients[~attack].astype(np.float32) @ bona_fide
        direction += coefficients[attack].astype(np.float32) @ attacks
        intercept = INTERCEPT * coefficients.sum()
        columns.append(slope * direction * scale)
        biases.append(slope * (intercept - boundary) - mean @ columns[-1])
        outputs = standard @ direction + intercept
        outputs[own] = predicted
        left_out.append(slope * (outputs - boundary))
    head = LinearHead(np.stack(columns, 1).astype(np.float32), np.array(biases, np.float32))
    return head, np.stack(left_out, 1).astype(np.float32)


def feature_scale(features: Vectors) -> Vectors:
    """The factor that gives each feature a deviation of 1. A feature that hardly varies is not blown up."""
    return _scale_of_centred(features - features.mean(0))


def _scale_of_centred(centred: Vectors) -> Vectors:
    deviation = np.sqrt(np.einsum("ij,ij->j", centred, centred) / len(centred))  # `std` would copy the features.
    return 1 / np.maximum(deviation, max(0.01 * float(np.median(deviation)), 1e-6))


def scaling_to_onnx(scale: Vectors) -> bytes:
    node = helper.make_node("Mul", ["features", "scale"], ["embedding"])
    return _model(node, len(scale), len(scale), {"scale": scale})


def _solve(
    kernel: Vectors, attack: NDArray[np.bool_], weights: Floats, groups: pd.Series, penalty: float
) -> tuple[Floats, Floats]:
    """Each image's coefficient, and the output for it of a regression without its group. The classes weigh the same."""
    balanced = weights * weights.sum() / 2 / np.where(attack, weights[attack].sum(), weights[~attack].sum())
    inverse = scipy.linalg.inv(kernel + np.diag(penalty / balanced), overwrite_a=True)
    predicted = np.where(attack, 1.0, -1.0)
    coefficients = inverse @ predicted
    # For ridge regression, leaving a group out has a closed form.
    for own in groups.groupby(groups.to_numpy()).indices.values():
        predicted[own] -= np.linalg.solve(inverse[np.ix_(own, own)], coefficients[own])
    return coefficients, predicted


def log_odds_scale(predicted: Floats, attack: NDArray[np.bool_], few: bool) -> tuple[float, float]:
    """The slope and the zero that turn the regression's output into log-odds, from its outputs for left-out people.

    So a species that the features cannot see gives weak evidence, and does not drown out the others.
    """
    centre, deviation = predicted[~attack].mean(), max(predicted[~attack].std(), 0.05)
    # The boundary is as many of its own deviations from each class.
    distance = float((predicted[attack].mean() - centre) / (deviation + max(predicted[attack].std(), deviation * few)))
    distance = max(distance, CLEARANCE if few else 1e-3)
    slope = max(min(2 * distance, MAX_LOG_ODDS / distance), MIN_SLOPE)
    return float(slope / deviation), float(centre + distance * deviation)


def _model(node: onnx.NodeProto, inputs: int, outputs: int, arrays: dict[str, Vectors]) -> bytes:
    graph = helper.make_graph(
        [node],
        "head",
        [helper.make_tensor_value_info("features", TensorProto.FLOAT, [1, inputs])],
        [helper.make_tensor_value_info(node.output[0], TensorProto.FLOAT, [1, outputs])],
        [numpy_helper.from_array(array, name) for name, array in arrays.items()],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=9).SerializeToString()
