"""Pure functions on start and end scores: losses, decoding rules and the official metrics."""
