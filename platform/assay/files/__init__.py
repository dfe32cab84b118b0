"""Reading and writing the files that people bring. Imports no Django."""
