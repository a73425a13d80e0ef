"""Random robot cells with known truth, put through `posegauge evaluate` as files: cd benchmarks; python -m gauntlet.

Only product.py imports posegauge. The rest is written from the user's manual, so that it cannot share a mistake with
the product's own simulator.
"""
