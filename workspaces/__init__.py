"""Who and what: organizations, workspaces, the draft and its cases, and traces."""
