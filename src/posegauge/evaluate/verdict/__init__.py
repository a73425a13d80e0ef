"""The rules of a pass, from each pose's error to the outcome."""
