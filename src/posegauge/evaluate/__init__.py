"""Pose error from robot motion, labels or a rigid carrier, and what follows from it."""
