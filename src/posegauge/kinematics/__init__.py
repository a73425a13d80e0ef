"""Robot motions, and the chain of transforms from a camera to its parts."""
