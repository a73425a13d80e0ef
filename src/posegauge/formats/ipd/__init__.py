"""The Industrial Plenoptic Dataset's own layout and releases."""
