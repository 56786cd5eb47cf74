"""A model for pydantic-ai. See test_frameworks.py."""

import json
import os

from pydantic_ai import ModelResponse, TextPart, ToolCallPart, ToolReturnPart
from pydantic_ai.models.function import FunctionModel

calls = json.loads(os.environ["CALLS"])


def respond(messages, offer):
    if calls:
        name, arguments = calls.pop(0)
        return ModelResponse([ToolCallPart(name, arguments)])
    parts = [part for message in messages for part in message.parts]
    seen = {
        "instructions": offer.instructions,
        "tools": [tool.name for tool in offer.function_tools],
        "results": [part.content for part in parts if isinstance(part, ToolReturnPart)],
    }
    return ModelResponse([TextPart(json.dumps(seen))])


scripted_model = FunctionModel(respond)
