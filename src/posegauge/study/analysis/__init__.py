"""From each cell's estimates to its figures, and to the choice of a rig."""
