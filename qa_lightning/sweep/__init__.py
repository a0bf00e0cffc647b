"""Many jobs from one command, and the processes that run them."""
