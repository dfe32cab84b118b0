"""Can the evaluator be trusted? People's labels, agreement with them, and replays against them."""
