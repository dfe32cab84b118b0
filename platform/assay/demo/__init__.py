"""A sample web shop, with a suite and recorded answers."""
