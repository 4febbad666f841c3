// The config for the measure `deferred`: the same 500 tools, loaded and deferred.
import { z } from 'zod';
import { defineAgent, defineTool } from '../../dist/index.js';

const AREAS = 'billing travel payroll support stock legal fleet hiring sales archive'.split(' ');
const THINGS = 'invoice booking contract ticket order report account schedule message asset'.split(' ');
const VERBS = 'create find update cancel export'.split(' ');

export const NEEDS = AREAS.flatMap((area) => THINGS.flatMap((thing) => VERBS.map((verb) => ({ area, thing, verb }))));

export const nameFor = ({ area, thing, verb }) => `${area}_${verb}_${thing}`;

const toTool = ({ area, thing, verb }, deferred) =>
  defineTool({
    name: nameFor({ area, thing, verb }),
    description: `Use this to ${verb} one ${thing} in the ${area} system. It gives the ${thing} as it now stands, with its owner and its history.`,
    inputSchema: z.object({
      id: z.string().describe(`The id of the ${thing}`),
      fields: z.array(z.string()).optional().describe('The fields to return. Default: all'),
      reason: z.string().optional().describe('A short note for the audit trail'),
    }),
    deferred,
    run: () => 'ok',
  });

export default [
  defineAgent({ name: 'loaded', tools: NEEDS.map((need) => toTool(need, false)) }),
  defineAgent({ name: 'deferred', tools: NEEDS.map((need) => toTool(need, true)) }),
];
