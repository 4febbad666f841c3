// Names a config's first agent. It is a process of its own, since a config may print, or hold handles open.
import { errorMessage } from '../../common/errors.js';
import { loadAgents } from './config.js';

const answer = await loadAgents(process.argv[2]).then(
  ([first]) => ({ name: first?.name }),
  (error: unknown) => ({ problem: errorMessage(error) }),
);
process.send?.(answer, () => process.exit());
