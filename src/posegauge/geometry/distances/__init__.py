"""Distances between two poses of a mesh."""
