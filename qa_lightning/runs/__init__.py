"""What is to be trained (a job), and the folder that holds its work (a run)."""
