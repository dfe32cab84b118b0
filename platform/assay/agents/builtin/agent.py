"""Puts a question to a model, with the agent's context and the tools."""

from dataclasses import replace

from assay.agents.base import AgentContext, AgentUnavailable, Answer, Question
from assay.agents.builtin.conversation import Conversation
from assay.agents.builtin.golden import GoldenAssets
from assay.agents.builtin.once import Once
from assay.agents.builtin.prompt import Prompt, topic_of
from assay.agents.builtin.tools import ToolSet
from assay.agents.exits import Exits, could_not_run
from assay.agents.steps import StepRecorder
from assay.agents.validation import ValidatorSet
from assay.core.errors import Unavailable
from assay.llm.client import Model


class BuiltinAgent:
    """`max_steps` is the most chat calls that one question may take."""

    def __init__(
        self,
        context: AgentContext,
        model: Model,
        *,
        max_steps: int = 8,
        embedder: Model | None = None,
        validator_set: ValidatorSet | None = None,
    ) -> None:
        self._context = context
        self._model = model
        self._max_steps = max_steps
        self._validator_set = validator_set
        self._golden = GoldenAssets(context.golden, embedder)
        self._prompt: Once[Prompt] = Once()

    def ask(self, question: Question) -> Answer:
        recorder = StepRecorder(question)
        try:
            answer = self._conversation(question, recorder).run(self._max_steps)
        except Unavailable as outage:
            recorder.add(outage.code, error=outage.message)
            partial = recorder.close(Answer(model=self._model.name))
            raise AgentUnavailable(outage.message, partial) from outage
        return recorder.close(replace(answer, model=self._model.name))

    def _conversation(self, question: Question, recorder: StepRecorder) -> Conversation:
        cancel, data = question.cancel, self._context.data
        prompt = self._prompt.get(lambda: Prompt(self._context, cancel), cancel)
        golden = self._golden.similar(question, topic_of(question), recorder)
        messages = prompt.messages(question, golden)
        keys = ", ".join(asset.key for asset in golden) or "none"
        recorder.add("context", input=question.text, output=f"Golden assets: {keys}")
        exits = Exits(self._validator_set, question, recorder)
        for step, validator in exits.own_steps().items():
            raise could_not_run(validator, f"the built-in agent has no step '{step}'.")
        tools = ToolSet(data, prompt.schema, recorder, exits, cancel)
        has_warehouse = data is not None
        return Conversation(
            self._model,
            messages,
            tools,
            recorder,
            exits,
            has_warehouse=has_warehouse,
            cancel=cancel,
        )
