"""Reviews read what is new, group it into problems, and propose fixes that have been tried."""
