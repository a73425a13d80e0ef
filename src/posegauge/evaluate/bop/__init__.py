"""BOP's scores, as bop_toolkit computes them, and what they leave unsaid."""
