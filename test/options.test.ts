// Walks all that the package exports, so that a new function which ignores an unknown option fails here.
import { readFileSync } from 'node:fs';

const { exports } = JSON.parse(readFileSync('package.json', 'utf8'));
// Only Temporal calls what `./workflow` exports.
const entries = Object.keys(exports).filter((entry) => entry !== './package.json' && entry !== './workflow');
const load = (entry) => import(exports[entry].default.replace('./dist/', '../src/'));
const exported = {};
for (const entry of entries) Object.assign(exported, await load(entry));

const agent = exported.defineAgent({ name: 'agent' });
// A call that got as far as the server would fail with a TypeError.
const client = await exported.connect({ client: { workflowService: {} }, taskQueue: 'none' });

/** The arguments that come before the options, where there are any. */
const BEFORE = {
  ToolError: ['No.'],
  RetryableError: ['No.'],
  UnknownOutcomeError: ['No.'],
  content: [[]],
  subagent: [agent],
  fromAiSdk: [{ specificationVersion: 'v3', doStream() {} }],
  fromAiSdkTools: [{}],
  'client.evaluate': [agent, []],
  apiError: [500, 'api_error', 'No.'],
  startScriptedModel: [() => []],
  scriptedClient: [() => []],
  runAgent: [agent, 'go'],
  replayAgent: [agent, 'run.json'],
  replay: ['run.json'],
  approvalLink: [{ runId: 'id', callId: 'call', tool: 'refund' }],
  'client.start': [agent, 'go'],
  'client.findSpentDay': [agent],
  'client.startBatch': [agent, ['go']],
  'client.addSchedule': ['name'],
  'client.removeSchedule': ['name'],
  'client.get': ['id'],
  'client.getBatch': ['id'],
  'client.exists': ['id'],
  'client.find': ['id'],
  'client.isBatch': ['id'],
  'run.send': ['go'],
  'run.approve': ['call'],
  'run.reject': ['call', 'No.'],
  'run.answer': ['call', 'Yes.'],
  'run.result': ['call'],
  'run.request': [1],
  'run.branch': ['night'],
  'run.diff': ['other'],
  'batch.diff': ['other'],
};

/** They build or read a script's data, or are not for users. */
const WITHOUT_OPTIONS = [
  'text',
  'thinking',
  'toolCall',
  'sequence',
  'textOf',
  'toolResults',
  'z',
  'UsageError',
  'run.rounds',
  'inbox.forget',
];
/** They take a stream or a signal. */
const WITH_AN_ARGUMENT = ['createLogger', 'batch.watch'];

function methodsOf([owner, object]) {
  return Object.entries(Object.getOwnPropertyDescriptors(Object.getPrototypeOf(object)))
    .filter(([name, { value }]) => name !== 'constructor' && typeof value === 'function')
    .map(([name, { value }]) => [`${owner}.${name}`, value.bind(object)]);
}

const objects = { client, run: client.get('id'), batch: client.getBatch('id'), inbox: client.inbox() };
const functions = new Map([...Object.entries(exported), ...Object.entries(objects).flatMap(methodsOf)]);

async function call(name, options) {
  const [callee, args] = [functions.get(name), [...(BEFORE[name] ?? []), options]];
  const result = await (name.endsWith('Error') ? new callee(...args) : callee(...args));
  await result?.next?.();
}

const names = [...functions.keys()].filter((name) => !WITHOUT_OPTIONS.includes(name));

test.each(names)('%s refuses an option that it does not know', async (name) => {
  const refusal = WITH_AN_ARGUMENT.includes(name) ? 'its argument must be' : 'there is no option "colour"';
  await expect(call(name, { colour: 'red' })).rejects.toThrow(refusal);
});

test.each([
  ['run.fork', { dryRun: true }, '"dryRun". Did you mean "dry"?'],
  ['run.fork', { live: 'false' }, 'live must be true or false'],
  ['batch.fork', { dry_run: true }, 'Did you mean "dry"?'],
  ['run.delete', { dryRun: true }, '"dryRun". It takes none.'],
  ['subagent', { needsApproval: true }, '"needsApproval". It takes none.'],
  ['client.delete', { label: { user: 'ada' }, olderThan: '1d' }, 'Did you mean "labels"?'],
  ['client.delete', { ids: 'run-1' }, 'ids must be an array'],
  ['client.delete', { labels: null, olderThan: '1d' }, 'labels must be an object, not null'],
  ['client.delete', 'run-1', 'the options must be an object'],
  ['client.start', { maxUsd: 1 }, 'Did you mean "budget"?'],
  ['client.start', { budget: { usd: '5' } }, 'budget.usd must be a number above 0, not the string "5"'],
  ['client.startBatch', { concurency: 2 }, 'Did you mean "concurrency"?'],
  ['client.addSchedule', { cron: '@daily', timezone: 'UTC' }, 'Did you mean "timeZone"?'],
  ['client.list', { status: 'canceled' }, "'cancelled'"],
  ['run.approve', { inputs: {} }, 'Did you mean "input"?'],
  ['run.answer', { is_error: true }, 'Did you mean "isError"?'],
  ['run.wait', new AbortController().signal, 'the options must be an object'],
  ['batch.diff', { expect: [{ column: 'a', feld: 'b' }] }, 'Did you mean "expect[0].field"?'],
  ['connect', '.longhaul', 'the options must be an object'],
  ['readFile', '/srv', 'the options must be an object'],
  ['sendEmail', { smtp: 'smtp://host', from: 'a@b.com', allowList: [] }, 'Did you mean "allow"?'],
  ['fetchUrl', { retry: { maxAttempts: 1 } }, 'Did you mean "retry.maximumAttempts"?'],
  ['openAICompatible', { baseUrl: 'http://localhost' }, 'Did you mean "baseURL"?'],
  ['createWorker', { agents: [agent], taskqueue: 'a' }, 'Did you mean "taskQueue"?'],
  ['createWorker', { agents: agent }, 'agents must be an array'],
  ['agentDataConverter', { payloadCodec: {} }, 'Did you mean "payloadCodecs"?'],
  ['createHandler', { client, authorise: () => undefined }, 'Did you mean "authorize"?'],
  ['createMcpHandler', { client, authorize() {}, agent }, 'Did you mean "agents"?'],
  ['createMcpHandler', { client, authorize() {}, agents: [] }, 'at least one agent'],
  ['createMcpHandler', { client, authorize() {}, agents: [agent, 'agent'] }, 'none twice'],
  ['replayAgent', { ignore: ['prompt'] }, 'ignore[0] must be'],
  ['runAgent', { script: [], approve: 'yes' }, 'approve must be true or false'],
])('%s refuses a slip (%#)', async (name, options, message) => {
  await expect(call(name, options)).rejects.toThrow(message);
});

test("a slip in an error's options does not change its class", () => {
  const { UnknownOutcomeError } = exported;
  expect(() => new UnknownOutcomeError('Maybe paid.', { couse: 1 })).toThrow(UnknownOutcomeError);
  expect(() => new UnknownOutcomeError('Maybe paid.', { couse: 1 })).toThrow(/^Maybe paid.*"cause"/);
});
