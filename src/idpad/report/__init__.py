"""Plots, pages and summaries."""
