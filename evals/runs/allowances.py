"""Decides which results of a run need not pass: waived cases, and those that cannot regress."""

from collections import defaultdict

from django.db.models import F, Q

from assay.agents.base import question_identity
from assay.errors import InvalidInput
from assay.verdicts import Allowance, Outcome
from evals.models import Deployment, Run
from workspaces.context.snapshots import read_snapshot
from workspaces.models import Environment, Workspace
from workspaces.settings.leniency import Leniency


class Allowances:
    def __init__(self, leniency: Leniency, baseline: Run | None) -> None:
        self._waivers, self._baseline = leniency.waivers, baseline
        self._failed: dict[str, dict[str, bool]] = defaultdict(dict)
        cases = read_snapshot(baseline.snapshot).cases if baseline else {}
        self._keys = set(cases)
        self._by_question = {question_identity(case.question): key for key, case in cases.items()}
        results = (
            baseline.results.values_list("case_key", "end_user", "outcome") if baseline else ()
        )
        for key, user, outcome in results:
            self._failed[key][user] = outcome == Outcome.FAILED

    def of(self, key: str, question: str, user: str) -> str:
        if waiver := self._waivers.get(key):
            return waiver.kind
        if self._baseline is None:
            return ""
        # A new key does not make an old question new.
        earlier = key if key in self._keys else self._by_question.get(question_identity(question))
        if earlier is None:
            return Allowance.NEW_CASE
        failed = self._failed[earlier]
        has_failed = failed.get(user, bool(failed) and all(failed.values()))
        return Allowance.FAILED_BEFORE if has_failed else ""


def live_run(environment: Environment, *, by_hand: bool = False) -> Run | None:
    """The latest whole run of the version that is live there, preferably one with no error."""
    if environment.live_id is None:
        return None
    whole = Run.objects.filter(
        version=environment.live_id, status=Run.Status.FINISHED, is_whole_suite=True
    )
    # Not a deployment that failed, or trying it again would pass against its own failures.
    served = Q(trigger=Run.Trigger.DEPLOY, deployments__status=Deployment.Status.DEPLOYED)
    here = Q(served | Q(trigger=Run.Trigger.SCHEDULE), environment=environment)
    own = whole.filter(here | Q(trigger=Run.Trigger.SAVE))
    # A run by hand may have put another agent or evaluator in the version's place.
    as_saved = whole.filter(snapshot__contents=F("version__snapshot__contents"))
    choices = [own.filter(error=0), own, *[as_saved] * by_hand]
    return next(filter(None, (runs.first() for runs in choices)), None)


def gate_baseline(leniency: Leniency, environment: Environment) -> Run | None:
    return live_run(environment) if leniency.gate == "no_regressions" else None


def find_baseline(workspace: Workspace, wanted: str) -> Run:
    """Takes a run's id, "live", or the name of an environment."""
    if wanted.isdecimal():
        run = workspace.runs.filter(pk=int(wanted[:18])).first()
        if run is None or run.is_running:
            raise InvalidInput(
                f"'{workspace}' has no run {wanted} that has ended.", code="no_baseline"
            )
        return run
    current = workspace.environments.exclude(state=Environment.State.REMOVED)
    named = current.filter(name=Environment.PRODUCTION if wanted == "live" else wanted).first()
    environment = named or (current.get() if wanted == "live" and current.count() == 1 else None)
    if environment is None:
        names = ", ".join(each.name for each in current)
        raise InvalidInput(f"A baseline is a run's id, live, or an environment: {names}.")
    if environment.live is None:
        raise InvalidInput(
            f"Nothing is live in '{environment}' to compare with.", code="no_baseline"
        )
    if run := live_run(environment, by_hand=True):
        return run
    raise InvalidInput(
        f"{environment.live} is live and has never been tested. "
        f"Run `assay run {workspace} --against {environment.live.number}` first.",
        code="no_baseline",
    )


def still_holds(run: Run, leniency: Leniency, environment: Environment) -> bool:
    """Whether what let this run pass would let it pass today."""
    if not run.leniency and not run.excused:
        return True
    allowances = Allowances(leniency, gate_baseline(leniency, environment))
    eased = run.results.exclude(outcome=Outcome.PASSED, attempts_passed=F("attempts_made"))
    for result in eased.select_related("case"):
        now = allowances.of(result.case_key, result.question, result.end_user)
        needed, made = leniency.quorum(result.case_key)
        has_quorum = result.attempts_passed * made >= needed * result.attempts_made
        if not (now or (result.outcome == Outcome.PASSED and has_quorum)):
            return False
        if result.outcome != Outcome.PASSED and not Allowance(now).excuses(
            result.outcome, result.reason
        ):
            return False
    return True
