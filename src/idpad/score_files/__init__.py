"""Read the score files of PAD tools: CSV with a header, bob.pad, bob.measure, GRAD-GPAD and pyeer."""

from .reading import Presentations, read_scores

__all__ = ["Presentations", "read_scores"]
