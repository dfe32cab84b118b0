"""Graders score a finished trace, or one step of it, by a rubric in plain words."""
