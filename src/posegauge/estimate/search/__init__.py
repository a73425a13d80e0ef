"""Rough poses, and the choice among them."""
