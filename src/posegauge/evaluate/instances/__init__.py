"""Find the physical instances, and which estimates belong to each."""
