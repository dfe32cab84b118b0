"""What to change: feedback on traces, graders, and how far the evaluator can be trusted."""
