"""HTTP calls to models and agents: bounded, retried, and with secrets kept out of errors."""
