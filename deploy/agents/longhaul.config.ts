// What docker-compose.yml serves until LONGHAUL_AGENTS names a folder of yours.
import { defineAgent } from 'longhaul';
import { getCurrentTime, getWeather } from 'longhaul/tools';

export default defineAgent({
  name: 'helper',
  system: 'Use your tools instead of guessing, and answer briefly.',
  tools: [getCurrentTime(), getWeather()],
});
