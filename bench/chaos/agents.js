import { defineAgent } from '../../dist/index.js';
import { workspace } from '../../dist/tools/index.js';
import cluster, { look } from '../../test/support/cluster-agent.js';

const from = process.env.WORKSPACE_FROM;

export default from ? [cluster, defineAgent({ name: 'coder', tools: [look, workspace({ from })] })] : cluster;
