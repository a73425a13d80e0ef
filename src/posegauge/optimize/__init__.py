"""Robust least squares over poses, and the searches that start it."""
