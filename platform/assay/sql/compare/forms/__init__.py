"""Recognises the same facts in another form, from both queries, their rows and the question."""
