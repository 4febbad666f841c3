import { once } from 'node:events';
import { Command } from 'commander';
import { revealInProse } from '../../common/invisible.js';
import { withClient } from '../session.js';

export const exportVerb = new Command('export')
  .description('print a run or a batch as one self-contained JSON file')
  .argument('<id>')
  .action((id: string) =>
    withClient(async (client) => {
      for await (const piece of client.get(id).export()) {
        if (!process.stdout.write(revealInProse(piece))) await once(process.stdout, 'drain');
      }
    }),
  );
