"""Meshes, their declared symmetries, and folders of parts."""
