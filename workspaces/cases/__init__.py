"""The draft's test cases: editing, checking, importing and exporting them."""
