"""One problem, with the results and traces that show it."""

from typing import Any

from assay.screens.base import WorkspaceScreen
from feedback.proposals.staleness import with_staleness
from feedback.reviews.problems import find_problem


class ProblemScreen(WorkspaceScreen):
    nav = "reviews"
    template = "screens/reviews/problem.html"

    def page(self) -> dict[str, Any]:
        problem = find_problem(self.workspace, self.kwargs["problem"])
        proposals = self.workspace.proposals.filter(problems=problem).for_lists()
        return {
            "title": problem.title,
            "problem": problem,
            "proposals": with_staleness(self.workspace, proposals),
            "page": self.paginate(problem.sightings.order_by("is_over", "-pk")),
        }
