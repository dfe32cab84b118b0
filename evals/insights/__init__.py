"""What follows a run's verdicts: why its failures fail, and which of its passes are lucky."""
