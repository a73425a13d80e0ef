"""The differences between saved results."""
