"""Packs, the catalog, splits and data versions."""
