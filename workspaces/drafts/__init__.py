"""All that shapes the agent's answers: the draft, its snapshots, and their differences."""
