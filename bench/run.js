// longhaul beside its floor and its peers. See bench/README.md.
import { Argument } from 'commander';
import { benchCommand, positive, runMeasures, whole } from './harness/program.js';
import { aiSdk } from './measures/ai-sdk.js';
import { approvals } from './measures/approvals.js';
import { closing } from './measures/closing.js';
import { command } from './measures/command.js';
import { deferred } from './measures/deferred.js';
import { dbos, langGraph } from './measures/engines.js';
import { follow } from './measures/follow.js';
import { history } from './measures/history.js';
import { http } from './measures/http.js';
import { kill } from './measures/kill.js';
import { labels } from './measures/labels.js';
import { list } from './measures/list.js';
import { programs } from './measures/programs.js';
import { rateLimit } from './measures/rate-limit.js';
import { rows } from './measures/rows.js';
import { step } from './measures/step.js';
import { streaming } from './measures/streaming.js';
import { readResults } from './measures/table-results.js';
import { tables } from './measures/tables.js';
import { throughput } from './measures/throughput.js';
import { waiting } from './measures/waiting.js';
import { workspace } from './measures/workspace.js';

const MEASURES = {
  streaming,
  'rate-limit': rateLimit,
  step,
  'ai-sdk': aiSdk,
  history,
  throughput,
  rows,
  waiting,
  kill,
  command,
  closing,
  follow,
  http,
  list,
  labels,
  approvals,
  tables,
  results: readResults,
  workspace,
  deferred,
  programs,
  langgraph: langGraph,
  dbos,
};
const ONLY_WITH_PEERS = ['ai-sdk', 'langgraph', 'dbos'];

const program = benchCommand('npm run bench --')
  .addArgument(new Argument('[measures...]', 'run only these').choices(Object.keys(MEASURES)))
  .option('--scale <factor>', 'multiply every size by this', positive, 1)
  .option('--repeats <count>', 'timed rounds after the warm-up', whole, 3)
  .option('--no-peers', 'leave out the other libraries')
  .parse();

const chosen = Object.entries(MEASURES)
  .filter(([name]) => program.args.length === 0 || program.args.includes(name))
  .filter(([name]) => program.opts().peers || !ONLY_WITH_PEERS.includes(name));
const table = await runMeasures(chosen, program.opts());
process.exit(table.some(({ error }) => error) ? 1 : 0);
