"""Several plain cameras fit the chosen poses together, since these hide each other and share a calibration."""
