from feedback.models.builder import BuilderChat, BuilderTurn
from feedback.models.graders import Grader, Grading, Rubric, Sampling
from feedback.models.proposals import Finding, Proposal, Trial
from feedback.models.ratings import Dismissal, Feedback, Label

__all__ = [
    "BuilderChat",
    "BuilderTurn",
    "Dismissal",
    "Feedback",
    "Finding",
    "Grader",
    "Grading",
    "Label",
    "Proposal",
    "Rubric",
    "Sampling",
    "Trial",
]
