"""Ray casting on the CPU, through Embree."""
