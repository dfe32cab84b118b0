from assay.agents.base import Action, Question, RecordedAnswer
from assay.agents.recorded import RecordedAgent


def test_a_key_outranks_the_question():
    agent = RecordedAgent(
        [
            RecordedAnswer(question="How many?", key="a", sql="A"),
            RecordedAnswer(question="How many?", text="Of what?", action="clarify"),
        ]
    )
    assert agent.ask(Question(text="Reworded", case_key="a")).sql == "A"
    assert agent.ask(Question(text=" how  MANY", case_key="b")).action is Action.CLARIFY


def test_rows_for_one_question_serve_attempts_in_turn():
    agent = RecordedAgent([RecordedAnswer(question="Q", sql=sql) for sql in "AB"])
    assert [agent.ask(Question(text="Q", attempt=n)).sql for n in (1, 2, 3)] == ["A", "B", "A"]


def test_no_row_gives_an_empty_answer_that_costs_nothing():
    answer = RecordedAgent([]).ask(Question(text="Q"))
    assert (answer.is_empty, answer.usage.cost) == (True, 0)
    assert "No answer is recorded" in answer.steps[0].error
