"""Intrinsics and rigs."""
