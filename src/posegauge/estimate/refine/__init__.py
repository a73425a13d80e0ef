"""Improve one pose against all cues."""
