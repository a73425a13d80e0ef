"""Where a study's scenes come from."""
