"""The kinds of estimator that a study can compare."""
