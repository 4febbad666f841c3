import { sequence, toolCall } from '../../src/testing/index.js';
import { inOwnProject, until } from './project.js';

const CONFIG = `
  import { defineAgent, defineTool } from 'longhaul';
  const pay = defineTool({ name: 'pay', description: 'pay', inputSchema: { type: 'object' }, needsApproval: true, run: () => 'paid' });
  export default defineAgent({ name: 'main', tools: [pay] });`;

test(
  'status --check passes while a run waits for a person, and fails without a server or a worker',
  inOwnProject(async (project) => {
    const check = async (env = {}) => (await project.cli(['status', '--check'], env)).code;
    project.write('longhaul.config.mjs', CONFIG);
    project.model.play(sequence([toolCall('pay')]));
    await project.json(['run', 'go', '--id', 'pay', '--detach']);
    await until(async () => (await project.json(['show', 'pay'])).status === 'waiting');
    const own = { TEMPORAL_ADDRESS: (await project.json(['status'])).server.address };
    expect([await check(), await check(own), await check({ ...own, LONGHAUL_TASK_QUEUE: 'idle' })]).toEqual([0, 0, 1]);
    expect(await check({ ...own, TEMPORAL_NAMESPACE: 'missing' })).toBe(1);

    await project.cli(['down']);
    expect([await check(), (await project.cli(['status'])).code]).toEqual([1, 0]);

    await project.cli(['list']);
    expect(await project.json(['status'])).toMatchObject({ server: expect.anything(), worker: null, canMove: false });
    expect(await check()).toBe(1);
  }),
);
