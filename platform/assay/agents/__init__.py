"""The agents that Assay can test. Imports no Django."""
