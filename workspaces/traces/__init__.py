"""Questions put to the agent, in the playground or live, and the traces that they leave."""
