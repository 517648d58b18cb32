"""What each stage of dvc.yaml runs: a function of its manifest and settings."""
