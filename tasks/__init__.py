"""Prefect tasks, each around one library call or DVC stage."""
