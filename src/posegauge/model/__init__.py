"""Frozen records: what the readers produce and the computations take."""
