"""Images and arrays as files."""
