"""The networks, their training, calibration and export."""
