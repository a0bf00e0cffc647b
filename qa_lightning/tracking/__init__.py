"""Sends a run's curve to its folder, and to W&B or TensorBoard."""

import os

os.environ.setdefault("WANDB_ERROR_REPORTING", "false")  # before anything here imports wandb
