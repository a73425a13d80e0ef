"""Files to records and back. Units and conventions are converted here and nowhere else."""
