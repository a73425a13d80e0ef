"""Poses from images and CAD. Nothing here sees a label."""
