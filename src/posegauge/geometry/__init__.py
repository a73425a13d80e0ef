"""Poses, meshes, symmetries and the distances between poses. Millimetres and radians."""
