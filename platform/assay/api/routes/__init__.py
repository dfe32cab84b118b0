"""One module a subject. Each parses, calls a service and presents its result."""
