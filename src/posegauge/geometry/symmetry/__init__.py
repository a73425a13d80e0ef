"""Symmetry groups, and finding them from a mesh."""
