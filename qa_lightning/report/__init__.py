"""Statistics, verdicts, tables, figures and pages about finished work."""
