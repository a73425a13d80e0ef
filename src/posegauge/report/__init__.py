"""Saved results as pages and pictures. Nothing here computes a metric."""
