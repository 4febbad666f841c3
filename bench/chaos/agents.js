import { defineAgent, subagent } from '../../dist/index.js';
import { workspace } from '../../dist/tools/index.js';
import { charge, look, refund } from '../../test/support/cluster-agent.js';
import { PRICES } from './prices.js';

const from = process.env.WORKSPACE_FROM;
const define = (name, tools) => defineAgent({ name, tools: [look, ...tools], prices: PRICES });

const aide = define('aide', [charge, refund]);
const helper = define('helper', [charge, refund, subagent(aide)]);
const clerk = define('clerk', [charge, refund, subagent(helper)]);

export default from ? [clerk, define('coder', [workspace({ from })])] : clerk;
