from evals.models.deployments import Deployment, Notification
from evals.models.runs import Attempt, Lease, Result, Run, Worker

__all__ = ["Attempt", "Deployment", "Lease", "Notification", "Result", "Run", "Worker"]
