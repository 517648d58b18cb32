"""The segmenter that ships with the package."""

from pathlib import Path

STARTER = Path(__file__).with_name("starter.onnx")
