// The official TypeScript client, timing calls for benchmarks/mcp.py: one JSON line in, one out.
import { createRequire } from "node:module";
import { createInterface } from "node:readline";

const [peer, servers] = process.argv.slice(2);
const require = createRequire(`${peer}/`);
const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
const { StdioClientTransport } = require("@modelcontextprotocol/sdk/client/stdio.js");

async function everyPage(client, call) {
  const results = [await client.callTool(call)];
  let cursor;
  while ((cursor = results.at(-1).structuredContent?.next_cursor)) {
    results.push(await client.callTool({ ...call, arguments: { ...call.arguments, cursor } }));
  }
  return results;
}

const clients = {};
for (const [server, [command, ...args]] of Object.entries(JSON.parse(servers))) {
  clients[server] = new Client({ name: "benchmark", version: "1" });
  await clients[server].connect(new StdioClientTransport({ command, args, env: process.env, stderr: "ignore" }));
  await clients[server].listTools(); // from here on, the client checks results against their schemas
}
for await (const line of createInterface({ input: process.stdin })) {
  const { server, call, seconds } = JSON.parse(line);
  const deadline = performance.now() + seconds * 1000;
  const times = [];
  let results;
  do {
    const start = performance.now();
    results = await everyPage(clients[server], call);
    times.push((performance.now() - start) / 1000);
  } while (performance.now() < deadline);
  console.log(JSON.stringify({ times, results }));
}
await Promise.all(Object.values(clients).map((client) => client.close()));
