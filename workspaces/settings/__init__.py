"""What an admin sets for a workspace: connections, end users, environments and switches."""
