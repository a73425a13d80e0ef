"""Simulated cells, for demonstrations and for testing a method against known truth."""
