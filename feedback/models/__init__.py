from feedback.models.graders import Grader, Grading, Rubric, Sampling
from feedback.models.ratings import Dismissal, Feedback, Label

__all__ = ["Dismissal", "Feedback", "Grader", "Grading", "Label", "Rubric", "Sampling"]
