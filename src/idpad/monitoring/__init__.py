"""Unlabelled production captures: their scores, drift, and which of them deserve a label."""
