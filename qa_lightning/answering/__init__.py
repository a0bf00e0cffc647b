"""Trained readers answering raw text."""
