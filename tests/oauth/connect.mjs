// The official TypeScript client, from the bare address to a revoked connection. Arguments: the SDK's folder, the address.
// It prints a line of JSON at each step, and goes on when it is sent a line.
import { createInterface } from "node:readline";

const [sdk, address] = process.argv.slice(2);
const { Client } = await import(`${sdk}/dist/esm/client/index.js`);
const { UnauthorizedError } = await import(`${sdk}/dist/esm/client/auth.js`);
const { StreamableHTTPClientTransport } = await import(`${sdk}/dist/esm/client/streamableHttp.js`);

const lines = createInterface({ input: process.stdin })[Symbol.asyncIterator]();
async function tell(step) {
  console.log(JSON.stringify(step));
  return (await lines.next()).value;
}

const kept = {};
const redirectUrl = (await lines.next()).value;
const authProvider = {
  redirectUrl,
  clientMetadata: { client_name: "TypeScript client", redirect_uris: [redirectUrl] },
  clientInformation: () => kept.client,
  saveClientInformation: (client) => void (kept.client = client),
  tokens: () => kept.tokens,
  saveTokens: (tokens) => void (kept.tokens = tokens),
  codeVerifier: () => kept.verifier,
  saveCodeVerifier: (verifier) => void (kept.verifier = verifier),
  redirectToAuthorization: (url) => void (kept.consentUrl = url),
  invalidateCredentials: (what) => void delete kept[what],
};
const transport = () => new StreamableHTTPClientTransport(new URL(address), { authProvider });
const newClient = () => new Client({ name: "carrel-tests", version: "1" });
const isRefused = (call) => call.then(() => false, (error) => error instanceof UnauthorizedError);

const first = transport();
const callback = await tell({ refused: await isRefused(newClient().connect(first)), url: kept.consentUrl });
await first.finishAuth(new URL(callback).searchParams.get("code"));

const client = newClient();
await client.connect(transport());
const read = () => client.callTool({ name: "read_file", arguments: { path: "a.txt" } });
for (const _ of ["with the first token", "after that is gone"]) {
  await tell({ content: (await read()).structuredContent.content, tokens: kept.tokens, id: kept.client.client_id });
}
await tell({ refused: await isRefused(read()) });
await client.close();
process.stdin.destroy();
