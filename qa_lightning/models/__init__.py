"""Networks (a batch in, scores out), the module that trains them, and their stored forms."""
