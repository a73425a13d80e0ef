"""Scenes and batches to train on."""
