"""A model for the OpenAI Agents SDK. See test_frameworks.py."""

import json
import os

from agents.testing import ScriptedModel, assistant_message, function_call


class Reporter(ScriptedModel):
    async def get_response(self, *arguments, **options):
        response = await super().get_response(*arguments, **options)
        if not self.remaining_steps:
            call = self.last_call
            outputs = [item["output"] for item in call.input if item.get("type") == "function_call_output"]
            seen = {
                "instructions": call.system_instructions,
                "tools": [tool.name for tool in call.tools],
                "results": [part["text"] for output in outputs for part in output],
            }
            response.output = [assistant_message(json.dumps(seen))]
        return response


calls = enumerate(json.loads(os.environ["CALLS"]))
steps = [[function_call(name, arguments, call_id=str(number))] for number, (name, arguments) in calls]
scripted_model = Reporter([*steps, []])
