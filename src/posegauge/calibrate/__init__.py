"""Cameras and the hand-eye transform, from pose pairs or photographs of a board."""
