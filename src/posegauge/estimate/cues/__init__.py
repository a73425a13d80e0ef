"""What an image, a polarization image or a depth map says about a pose."""
