"""A context wired to its warehouse, agent and models. Nothing here touches the ORM."""
