"""From a model and a capture to rough poses."""
