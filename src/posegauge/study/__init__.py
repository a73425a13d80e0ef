"""Studies: a grid of cameras, light and algorithms on the same scenes, with its cache and its workers."""
