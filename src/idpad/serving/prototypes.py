"""Nearest-prototype classification, on NumPy arrays when serving and on tensors when training."""

from typing import Any, Literal, TypeVar

Array = TypeVar("Array", bound=Any)
Distance = Literal["euclidean", "cosine"]

# Embeddings have unit length, so distances need a scale before they can serve as logits.
SHARPNESS = 32.0


def logits_of(embeddings: Array, prototypes: Array, distance: Distance) -> Array:
    """Shape (embeddings, prototypes): the nearer, the higher."""
    if distance == "cosine":
        prototypes = prototypes / (prototypes**2).sum(-1)[:, None] ** 0.5
    return -SHARPNESS * ((embeddings[:, None] - prototypes[None]) ** 2).sum(-1)
