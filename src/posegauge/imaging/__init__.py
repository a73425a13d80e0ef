"""Exposure fusion and polarization. Images are float32 arrays, colour ones in RGB order."""
