"""An OpenAI-compatible server that answers after a fixed wait, and uses almost no processor.

The model named "agent" answers with SQL. Any other is a judge, and passes the answer in the format
of the tool that it is named after.
"""

import asyncio
import json
import re
import time
from collections import Counter
from threading import Thread
from typing import Any, Self

CRITERIA = ("Answers the question", "Consistent with the reference", "Complete")
VERDICTS = {
    "assay": json.dumps(
        {"criteria": [{"name": n, "met": True, "reason": "So."} for n in CRITERIA], "pass": True}
    ),
    "promptfoo": json.dumps({"reason": "So.", "pass": True, "score": 1}),
    "pydantic-evals": json.dumps({"reason": "So.", "pass": True, "score": 1}),
    "inspect-ai": "So.\n\nGRADE: C",
}


def question(number: int) -> str:
    return f"How many orders have a total above {number}?"


def reference(number: int) -> str:
    return f"SELECT COUNT(*) FROM orders WHERE total > {number}"


class ScriptedModel:
    def __init__(self, seconds: float, *, per_second: float = float("inf")) -> None:
        """Past `per_second` requests a second, it answers 429."""
        self.calls = Counter[str]()
        self._seconds, self._per_second = seconds, per_second
        self._allowance, self._counted_at = per_second, time.monotonic()
        self._loop = asyncio.new_event_loop()

    def __enter__(self) -> Self:
        starting = asyncio.start_server(self._talk, "127.0.0.1", 0, backlog=1024)
        self._server = self._loop.run_until_complete(starting)
        self.url = f"http://127.0.0.1:{self._server.sockets[0].getsockname()[1]}/v1"
        Thread(target=self._loop.run_forever, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._loop.call_soon_threadsafe(self._server.close)

    async def _talk(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            while head := await reader.readuntil(b"\r\n\r\n"):
                length = re.search(rb"content-length: (\d+)", head.lower())
                request = json.loads(await reader.readexactly(int(length[1])) if length else "{}")
                status, reply = await self._answer(request)
                body = json.dumps(reply).encode()
                headers = f"Content-Type: application/json\r\nContent-Length: {len(body)}"
                writer.write(f"HTTP/1.1 {status} -\r\n{headers}\r\n\r\n".encode() + body)
        except (asyncio.IncompleteReadError, ConnectionError):
            writer.close()

    async def _answer(self, request: dict[str, Any]) -> tuple[int, dict[str, Any]]:
        if not self._is_allowed():
            self.calls["refused"] += 1
            return 429, {"error": {"message": "Too many requests."}}
        await asyncio.sleep(self._seconds)
        model = request["model"]
        self.calls["agent" if model == "agent" else "judge"] += 1
        usage = {"prompt_tokens": 100, "completion_tokens": 20, "total_tokens": 120}
        choice = {"index": 0, "message": _message(model, request), "finish_reason": "stop"}
        facts = {"id": "scripted", "object": "chat.completion", "created": 1, "model": model}
        return 200, {**facts, "choices": [choice], "usage": usage}

    def _is_allowed(self) -> bool:
        now, rate = time.monotonic(), self._per_second
        self._allowance = min(rate, self._allowance + (now - self._counted_at) * rate)
        self._counted_at = now
        if self._allowance < 1:
            return False
        self._allowance -= 1
        return True


def _message(model: str, request: dict[str, Any]) -> dict[str, Any]:
    if model == "agent":
        number = re.findall(r"above (\d+)", json.dumps(request["messages"][-1]))[-1]
        # Not the reference's own text, so that nothing can skip running it.
        sql = f"SELECT COUNT(id) AS orders FROM orders WHERE {number} < total"
        return {"role": "assistant", "content": f"```sql\n{sql}\n```"}
    if tools := request.get("tools"):
        function = {"name": tools[0]["function"]["name"], "arguments": VERDICTS[model]}
        calls = [{"id": "call", "type": "function", "function": function}]
        return {"role": "assistant", "content": None, "tool_calls": calls}
    return {"role": "assistant", "content": VERDICTS[model]}
