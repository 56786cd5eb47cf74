// A model for the Vercel AI SDK. See test_frameworks.py.
import { MockLanguageModelV3 } from "ai/test";

const calls = JSON.parse(process.env.CALLS);

function respond({ prompt, tools }) {
  if (calls.length) {
    const [toolName, input] = calls.shift();
    return { type: "tool-call", toolCallId: `call-${calls.length}`, toolName, input: JSON.stringify(input) };
  }
  const results = prompt.filter((message) => message.role === "tool").flatMap((message) => message.content);
  const seen = {
    instructions: prompt.find((message) => message.role === "system").content,
    tools: tools.map((tool) => tool.name),
    results: results.flatMap((result) => result.output.value).map((part) => part.text),
  };
  return { type: "text", text: JSON.stringify(seen) };
}

const scripted_model = new MockLanguageModelV3({
  async doGenerate(request) {
    const part = respond(request);
    const finishReason = { unified: part.type === "text" ? "stop" : "tool-calls" };
    return { content: [part], finishReason, usage: { inputTokens: {}, outputTokens: {} }, warnings: [] };
  },
});
