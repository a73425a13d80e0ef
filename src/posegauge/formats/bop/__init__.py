"""BOP's data sets and result files."""
