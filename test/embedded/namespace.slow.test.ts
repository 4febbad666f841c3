import { execFile } from 'node:child_process';
import { mkdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import which from 'which';
import { sequence, toolCall } from '../../src/testing/index.js';
import { describeWithSandbox } from '../support/sandbox.js';
import { familyOf, listeningAddresses, parentOf } from './processes.js';
import { inOwnProject, isAlive, until } from './project.js';

const OPEN = 'The service is open to other users of this machine';
const NOBODY = 65534;

/** Prints what each address answers to a gRPC call, or else to a request for a page. */
const VISITOR = `
  const path = '/temporal.api.workflowservice.v1.WorkflowService/GetSystemInfo';
  const grpc = (address) => new Promise((resolve) => {
    const call = require('node:http2').connect('http://' + address).on('error', () => {})
      .request({ ':method': 'POST', ':path': path, 'content-type': 'application/grpc' });
    call.on('response', (headers) => resolve('gRPC ' + (headers['grpc-status'] ?? 0)));
    call.on('error', () => {}).on('close', () => resolve()).end(Buffer.alloc(5));
  });
  const page = (address) => new Promise((resolve) => require('node:http')
    .get('http://' + address, ({ statusCode }) => resolve('HTTP ' + statusCode)).on('error', () => resolve('nothing')));
  Promise.all(process.argv.slice(1).map(async (address) => (await grpc(address)) ?? page(address)))
    .then((answers) => process.stdout.write(JSON.stringify(answers), () => process.exit()));`;

async function visit(addresses, uid) {
  const options = { uid, cwd: '/', env: {} };
  return JSON.parse((await promisify(execFile)(process.execPath, ['-e', VISITOR, ...addresses], options)).stdout);
}

/** Leaves the project's service only these programs to make a namespace with. */
function offer(project, programs) {
  const bin = (project.env.PATH = join(project.dir, 'bin'));
  mkdirSync(bin);
  for (const program of programs) symlinkSync(which.sync(program), join(bin, program));
}

test(
  'where no namespace can be made, runs work and status says that the service is open',
  inOwnProject(async (project) => {
    offer(project, []);
    project.model.play(sequence([toolCall('say')]));
    expect(await project.json(['run', 'go'])).toMatchObject({ status: 'completed' });
    expect((await project.json(['status'])).server.isPrivate).toBe(false);
    expect((await project.cli(['status'])).stdout).toContain(OPEN);
  }),
);

const describeOnLinux = process.platform === 'linux' ? describeWithSandbox : describe.skip;
const describeAsRoot = process.getuid() === 0 ? describeOnLinux : describe.skip;

describeAsRoot('with a network namespace, and root to act as a second user', () => {
  test.each(['bwrap', 'unshare'])('made by %s, every port refuses another user and answers the owner', (program) =>
    inOwnProject(async (project) => {
      offer(project, [program]);
      const { supervisor, server } = await project.json(['up']);
      expect((await project.cli(['status'])).stdout).not.toContain(OPEN);
      expect(listeningAddresses([server.pid])).toEqual([]);
      const addresses = listeningAddresses(familyOf(supervisor.pid));
      const [strangers, owners] = [await visit(addresses, NOBODY), await visit(addresses, 0)];
      expect(strangers.toSorted()).toEqual(['HTTP 403', 'gRPC 7', 'nothing', 'nothing', 'nothing']);
      expect(owners).not.toContain('nothing');
      expect(owners.filter((answer) => answer === 'gRPC 0')).toHaveLength(2);
    })(),
  );
});

describeOnLinux('with a network namespace', () => {
  test(
    'a running call outlasts a kill of the server, its door or bwrap, and none leaves a process behind',
    inOwnProject(async (project) => {
      project.model.play(sequence([toolCall('hold')]));
      await project.json(['run', 'go', '--id', 'held', '--detach']);
      await until(() => project.read('starts'));
      const listChain = ({ pid }) => [pid, parentOf(pid), parentOf(parentOf(pid))];
      for (const victim of [0, 1, 2]) {
        const before = (await project.json(['status'])).server;
        const chain = listChain(before);
        process.kill(chain[victim], 'SIGKILL');
        await until(() => !chain.some(isAlive));
        const after = await until(async () => (await project.json(['status'])).server);
        expect(after).toMatchObject({ address: before.address, isPrivate: true });
      }
      project.write('go');
      expect([await project.results('held'), project.read('starts')]).toEqual([['first'], 'x']);

      const { supervisor, server } = await project.json(['status']);
      const chain = listChain(server);
      process.kill(supervisor.pid, 'SIGKILL');
      await project.cli(['down']);
      expect(chain.filter(isAlive)).toEqual([]);
    }),
  );
});
