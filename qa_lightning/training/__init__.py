"""Config -> objects -> fit -> results."""
