"""What the cases read: against live traffic, and against the models of a dbt project."""
