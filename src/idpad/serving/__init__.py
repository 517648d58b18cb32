"""Scoring with an exported bundle, without torch."""
