// Reads the saved histories. A scenario's file is an export, and a release's folder has a file for each job.
import { readdirSync, readFileSync } from 'node:fs';
import { gunzipSync } from 'node:zlib';

export const FOLDER = 'test/histories';

export const files = readdirSync(FOLDER, { recursive: true, encoding: 'utf8' }).filter((file) =>
  /\.json(\.gz)?$/.test(file),
);

export function readSaved(file) {
  const bytes = readFileSync(`${FOLDER}/${file}`);
  return (file.endsWith('.gz') ? gunzipSync(bytes) : bytes).toString();
}

/** In Temporal's JSON. */
export function executionsIn(file) {
  const saved = JSON.parse(readSaved(file));
  // One file is a bare list, of a pool and its message batches.
  return saved.executions ?? saved.map(({ workflowId, history }) => ({ id: workflowId, ...history }));
}

export const typeOf = ({ events }) => events[0].workflowExecutionStartedEventAttributes.workflowType.name;

/** Changes the text in each payload, which the JSON holds in base64. */
export const mapPayloads = (json, change) =>
  json.replace(/(?<="data":")[\w+/=]+(?=")/g, (data) => btoa(change(atob(data))));
