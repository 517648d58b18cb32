"""Stored models, the champion pointer and the ledger."""
