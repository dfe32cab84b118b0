"""Is it right: runs, results and the evaluator."""
