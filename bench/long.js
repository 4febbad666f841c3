// One very long run. See bench/README.md.
import { benchCommand, runMeasures, whole } from './harness/program.js';
import { length } from './measures/length.js';

const command = benchCommand('npm run bench:long --').option('--steps <count>', 'the length of the run', whole, 10_000);

const rows = await runMeasures([['length', length]], command.parse().opts());
process.exit(rows.some(({ met }) => met === false) ? 1 : 0);
