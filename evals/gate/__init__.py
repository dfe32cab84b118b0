"""The gate: the only code that changes what an environment serves."""
