"""BOP's scores, and why poses fail."""
