"""Values, errors and limits that every layer shares. Imports no Django."""
