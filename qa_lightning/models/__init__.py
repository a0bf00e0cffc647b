"""Readers as LightningModules. `base` trains and scores; the others only assemble layers."""
