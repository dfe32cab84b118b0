"""The stored form of ratings, graders, proposals, reviews and the Builder's chats."""

from feedback.models.builder import BuilderChat, BuilderTurn
from feedback.models.graders import Grader, Grading, Rubric, Sampling
from feedback.models.proposals import Finding, Proposal, Trial
from feedback.models.ratings import Dismissal, Feedback, Label
from feedback.models.reviews import Problem, ReviewPolicy, Sighting

__all__ = [
    "BuilderChat",
    "BuilderTurn",
    "Dismissal",
    "Feedback",
    "Finding",
    "Grader",
    "Grading",
    "Label",
    "Problem",
    "Proposal",
    "ReviewPolicy",
    "Rubric",
    "Sampling",
    "Sighting",
    "Trial",
]
