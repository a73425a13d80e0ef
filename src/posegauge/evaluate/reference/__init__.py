"""Where each instance truly is in each frame, and how sure that is."""
