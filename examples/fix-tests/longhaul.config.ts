import { defineAgent } from 'longhaul';
import { workspace } from 'longhaul/tools';
import { client } from './model.js';

export default defineAgent({
  name: 'coder',
  system: 'You fix code, and leave its tests as they are. Note what you change in CHANGELOG.md.',
  tools: [workspace({ from: 'cart' })],
  async verify(_answer, { workspace }) {
    const { code, stdout } = await workspace.exec('node --test');
    return code === 0 || `The tests still fail:\n${stdout}`;
  },
  // Without this line, the agent talks to Claude.
  client,
});
