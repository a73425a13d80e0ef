"""Figures, intervals and tests, with trials as the independent units."""
