"""Get a study's work done, on workers and through its cache."""
