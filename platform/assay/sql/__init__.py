"""Warehouses, the guard and the comparison of results. Imports no Django."""
