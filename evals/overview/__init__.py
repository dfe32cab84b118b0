"""A workspace's first page: what is live, how its tests stand, and what needs attention."""
