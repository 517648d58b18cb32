"""Fictional cards, simulated captures and forged training samples."""
