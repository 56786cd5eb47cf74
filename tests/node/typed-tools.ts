// Calls every tool through types generated from /openapi.json. In: URL, token, session id. Out: a fact from each result.
import createClient from "openapi-fetch";
import type { components, paths } from "./carrel.js";

declare const process: { argv: string[] };
type Schemas = components["schemas"];

const [baseUrl, token, session_id] = process.argv.slice(2);
const { POST } = createClient<paths>({ baseUrl, headers: { Authorization: `Bearer ${token}` } });
const params = { path: { session_id } };

async function ok<Result>(call: Promise<{ data?: Result; error?: Schemas["Problem"] }>): Promise<Result> {
  const { data, error } = await call;
  if (data === undefined) throw new Error(JSON.stringify(error));
  return data;
}

const tools = "/v1/sessions/{session_id}/tools";
const path = "lease/terms.txt";

const folder = await ok(POST(`${tools}/create_directory`, { params, body: { path: "lease" } }));
const written = await ok(POST(`${tools}/write_file`, { params, body: { path, content: "Rent is due in 30 days.\n" } }));
const edit = { path, old_text: "30", new_text: "60", expected_version: written.version };
const edited = await ok(POST(`${tools}/edit_file`, { params, body: edit }));
const read = await ok(POST(`${tools}/read_file`, { params, body: { path } }));
const searched = await ok(POST(`${tools}/search_files`, { params, body: { pattern: "\\d+ days" } }));
const found = await ok(POST(`${tools}/find_passages`, { params, body: { query: "when is rent due" } }));
const compared = await ok(POST(`${tools}/compare_files`, { params, body: { path, version: written.version } }));
const history = await ok(POST(`${tools}/file_history`, { params, body: { path } }));
const restored = await ok(POST(`${tools}/restore_file`, { params, body: { path } }));
const copied = await ok(POST(`${tools}/copy_file`, { params, body: { source: path, destination: "a.txt" } }));
const moved = await ok(POST(`${tools}/move_file`, { params, body: { source: "a.txt", destination: "b.txt" } }));
const deleted = await ok(POST(`${tools}/delete_file`, { params, body: { path: "b.txt" } }));
const changes: Schemas["ChangeFiles"]["changes"] = [
  { action: "write", path: "lease/new.txt", content: "abc" },
  { action: "mkdir", path: "lease/old" },
];
const batch = await ok(POST(`${tools}/change_files`, { params, body: { changes } }));
const ran = await ok(POST(`${tools}/run_script`, { params, body: { code: "6 * 7" } }));
const listed = await ok(POST(`${tools}/list_files`, { params, body: { path: "lease", pattern: "*.txt" } }));
const { error } = await POST(`${tools}/change_files`, {
  params,
  body: { changes: [changes[1], { action: "delete", path: "lease/term.txt" }] },
});

const facts = {
  create_directory: folder.created satisfies boolean,
  write_file: written.size satisfies number,
  edit_file: edited.replacements satisfies number,
  read_file: read.content satisfies string,
  search_files: searched.matches?.map((match) => match.line satisfies number),
  find_passages: found.passages.map((passage) => passage.path satisfies string),
  compare_files: compared.diff satisfies string,
  file_history: history.changes.map((change) => change.action satisfies string),
  restore_file: restored.version === written.version,
  copy_file: copied.destination satisfies string,
  move_file: moved.destination satisfies string,
  delete_file: deleted.path satisfies string,
  change_files: batch.results.map((result) => (result.action === "write" ? result.size : result.action)),
  run_script: ran.output satisfies string,
  list_files: listed.entries.map((entry) => entry.path satisfies string),
};
console.log(JSON.stringify({ facts, refusal: [error?.code, error?.index, error?.similar_paths] }));

// Never run. Each line must fail to compile, which it would not if the types were loose.
export function mistakes(): void {
  // @ts-expect-error: `content` is required
  POST(`${tools}/write_file`, { params, body: { path } });
  // @ts-expect-error: there is no such mode
  POST(`${tools}/write_file`, { params, body: { path, content: "", mode: "replace" } });
  // @ts-expect-error: a limit is a number
  POST(`${tools}/read_file`, { params, body: { path, limit: "10" } });
  // @ts-expect-error: a move has a source and a destination
  changes.push({ action: "move", path });
  // @ts-expect-error: that is a field of another tool's result
  read.matches;
}
