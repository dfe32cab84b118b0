"""How far the evaluator can be trusted: people's labels, agreement with them, and replays."""
