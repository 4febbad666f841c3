import { spawnSync } from 'node:child_process';
import { folderWith } from '../tools/support.js';

/** A package whose config tells which alias, which JSX factory and which kind of decorators it was compiled with. */
function packageNamed(name, type, experimentalDecorators, start = '') {
  const compilerOptions = { paths: { '@/*': ['./src/*'] }, jsx: 'react', jsxFactory: name, experimentalDecorators };
  return {
    [`${name}/package.json`]: JSON.stringify({ type }),
    [`${name}/tsconfig.json`]: JSON.stringify({ compilerOptions }),
    [`${name}/src/view.tsx`]: `const ${name} = () => '${name}'; export const view = <p />;`,
    [`${name}/src/tool.ts`]: `export const late = () => import('./late.js');`,
    [`${name}/src/late.ts`]: `export { view } from '@/view';`,
    [`${name}/agents/config.ts`]: `
      import { view } from '@/view';
      import { late } from '@/tool';
      ${start}
      let key;
      class Shop { @((_: unknown, given: unknown) => void (key = given)) open() {} }
      export default defineAgent({ name: view + '-' + typeof key, onEnd: () => import('@/late').then(late) });`,
  };
}

function load(cwd, ...configs) {
  const script = `
    const { loadAgents } = await import(process.argv[1]);
    globalThis.defineAgent = (await import(new URL('../../index.js', process.argv[1]))).defineAgent;
    const agents = [];
    for (const config of process.argv.slice(2)) agents.push(...(await loadAgents(config)));
    for (const { name, onEnd } of agents) console.log(name, await onEnd?.().then((it) => (it.default ?? it).view));`;
  const module = new URL('../../dist/worker/config/config.js', import.meta.url).href;
  const args = ['--input-type=module', '-e', script, module, ...configs.map((config) => `${cwd}/${config}`)];
  return spawnSync(process.execPath, args, { cwd, encoding: 'utf8' });
}

test.each([
  ['module', ''],
  ['commonjs', ''],
  ['commonjs', 'await 0;'],
])('each config in a %s package is compiled with its own tsconfig %s', (type, start) => {
  const cwd = folderWith({
    'tsconfig.json': '{}',
    ...packageNamed('one', type, true, start),
    ...packageNamed('two', type, false, start),
    ...packageNamed('three', type, true, start),
  });
  expect(load(cwd, ...['one', 'two', 'three'].map((name) => `${name}/agents/config.ts`))).toMatchObject({
    stderr: '',
    stdout: 'one-string one\ntwo-object two\nthree-string three\n',
  });
});

test('a tsconfig that cannot be read is named, and does not stop a config that can do without it', () => {
  const cwd = folderWith({
    'a/tsconfig.json': '{ "extends": "not-installed" }',
    'a/config.ts': "export default defineAgent({ name: 'a' });",
  });
  expect(load(cwd, 'a/config.ts')).toMatchObject({ status: 0, stderr: expect.stringContaining('not-installed') });
});
