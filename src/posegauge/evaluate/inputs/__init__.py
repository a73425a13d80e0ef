"""From the user's records to a run that is joined, in step and read the right way."""
