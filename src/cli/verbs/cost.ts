import { Command } from 'commander';
import type { CostOptions } from '../../client/index.js';
import { count } from '../../common/text.js';
import { dollars } from '../../log/prices.js';
import { formatTable } from '../format-table.js';
import type { CommonOptions } from '../options.js';
import { note, print, printJson } from '../output.js';
import { withClient } from '../session.js';

export const costVerb = new Command('cost')
  .description('add up what runs have cost')
  .option('--since <time>', 'only what was spent since then, such as 7d or 2027-01-01')
  .option('--by <group>', 'agent, model, day or label:NAME', 'agent')
  .option('--time-zone <zone>', 'where a day begins at midnight', 'UTC')
  .action(({ since, by = 'agent', timeZone, json }: CostOptions & CommonOptions) =>
    withClient(async (client) => {
      const cost = await client.cost({ since, by, timeZone });
      if (json) return printJson(cost);
      const heading = by === 'day' ? `DAY (${timeZone})` : by.replace('label:', '').toUpperCase();
      const rows = cost.groups.map(({ key, usd }) => [key || '(none)', dollars(usd)]);
      print(await formatTable([[heading, 'COST'], ...rows, ['In all', dollars(cost.usd)]]));
      note('Runs that were deleted or have passed retention are left out, so the bill may be higher.');
      if (cost.unreadable) note(`So are ${count(cost.unreadable, 'run')} that cannot be read. See why: longhaul list`);
    }),
  );
