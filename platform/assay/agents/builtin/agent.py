"""Puts a question to a model, with the briefing and the tools."""

from dataclasses import replace

from assay.agents.base import AgentContext, AgentUnavailable, Answer, Question
from assay.agents.builtin.conversation import Conversation
from assay.agents.builtin.golden import GoldenAssets
from assay.agents.builtin.once import Once
from assay.agents.builtin.prompt import Prompt, topic_of
from assay.agents.builtin.tools import ToolSet
from assay.agents.exits import Exits, could_not_run
from assay.agents.trace import Trace
from assay.agents.validation import ValidatorSet
from assay.core.errors import Unavailable
from assay.llm.client import Model


class BuiltinAgent:
    """`max_steps` is the most chat calls that one question may take."""

    def __init__(
        self,
        briefing: AgentContext,
        model: Model,
        *,
        max_steps: int = 8,
        embedder: Model | None = None,
        checkpoint: ValidatorSet | None = None,
    ) -> None:
        self._briefing = briefing
        self._model = model
        self._max_steps = max_steps
        self._checkpoint = checkpoint
        self._golden = GoldenAssets(briefing.golden, embedder)
        self._prompt: Once[Prompt] = Once()

    def ask(self, question: Question) -> Answer:
        trace = Trace(question)
        try:
            answer = self._conversation(question, trace).run(self._max_steps)
        except Unavailable as outage:
            trace.add(outage.code, error=outage.message)
            partial = trace.close(Answer(model=self._model.name))
            raise AgentUnavailable(outage.message, partial) from outage
        return trace.close(replace(answer, model=self._model.name))

    def _conversation(self, question: Question, trace: Trace) -> Conversation:
        cancel, data = question.cancel, self._briefing.data
        prompt = self._prompt.get(lambda: Prompt(self._briefing, cancel), cancel)
        golden = self._golden.similar(question, topic_of(question), trace)
        messages = prompt.messages(question, golden)
        keys = ", ".join(asset.key for asset in golden) or "none"
        trace.add("context", input=question.text, output=f"Golden assets: {keys}")
        exits = Exits(self._checkpoint, question, trace)
        for step, validator in exits.own_steps().items():
            raise could_not_run(validator, f"the built-in agent has no step '{step}'.")
        bench = ToolSet(data, prompt.schema, trace, exits, cancel)
        has_warehouse = data is not None
        return Conversation(
            self._model, messages, bench, trace, exits, has_warehouse=has_warehouse, cancel=cancel
        )
