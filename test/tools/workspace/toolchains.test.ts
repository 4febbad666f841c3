import { createHash } from 'node:crypto';
import { mkdtempSync } from 'node:fs';
import { join } from 'node:path';
import { describeWithSandbox } from '../../support/sandbox.js';
import { setEnv } from '../sandbox/support.js';
import { openTools, root, sh } from './support.js';

function outside(script) {
  const folder = mkdtempSync(join(root, 'outside-'));
  sh(folder, script);
  return folder;
}

const PYTHON = `mkdir -p python/bin; printf '#!/bin/sh\\necho Python 3' > python/bin/python3; chmod +x python/bin/*`;
const venv = (path, home) =>
  `mkdir -p ${path}/bin; ln -s ${home}/python3 ${path}/bin/python; echo 'home = ${home}' > ${path}/pyvenv.cfg`;

describeWithSandbox('a command in a workspace', () => {
  test("has its virtual environment's interpreter, and nothing else that the environment names", async () => {
    const share = outside(`${PYTHON}; mkdir -p private/bin; echo token > private/bin/key; echo token > credentials`);
    const copy = await openTools(`${venv('.venv', `${share}/python/bin`)}; ${venv('env', `${share}/private/bin`)}`);
    const said = await copy.run(`.venv/bin/python; cat ${share}/credentials ${share}/private/bin/key`);
    expect([/Python 3/.test(said), /token/.test(said)]).toEqual([true, false]);
  });

  test("has Poetry's environment for its project, and no other project's", async () => {
    const [share, copy] = [outside(PYTHON), await openTools('touch pyproject.toml')];
    const hash = createHash('sha256').update(copy.files.source).digest('base64url').slice(0, 8);
    const own = `shop-${hash}-py3.12`;
    setEnv({ POETRY_VIRTUALENVS_PATH: outside(`${venv(own, `${share}/python/bin`)}; mkdir other-12345678-py3.12`) });
    expect(await copy.run('cd $POETRY_VIRTUALENVS_PATH; ls; */bin/python')).toMatch(`stdout:\n${own}\nPython 3\n`);
  });

  test("has the package managers' caches, can add to them, and gets none of their logins", async () => {
    const home = outside(`mkdir -p corepack/v1/pnpm/9.0.0 cargo/registry/src/index/serde go/cache/vcs/clone go/lib@v1
      echo cached | tee corepack/v1/pnpm/9.0.0/f cargo/registry/src/index/serde/f go/lib@v1/f
      echo made-up-login-7f3 | tee cargo/credentials.toml go/cache/vcs/clone/config
      printf '[registries.own]\\nindex = "sparse+http://localhost/"\\ntoken = "made-up-login-7f3"' > cargo/config.toml`);
    setEnv({ COREPACK_HOME: `${home}/corepack`, CARGO_HOME: `${home}/cargo`, GOMODCACHE: `${home}/go` });
    const copy = await openTools('true');
    const cached = '~/.cache/node/corepack/v1/pnpm/9.0.0/f ~/.cargo/registry/src/index/serde/f $GOMODCACHE/lib@v1/f';
    expect(await copy.run(`mkdir ~/.cache/node/corepack/v1/pnpm/10.0.0 && cat ${cached} ~/.cargo/config.toml`)).toMatch(
      /^Exit code 0[^]*(cached\n){3}[^]*localhost/,
    );
    expect(await copy.run(`grep -Rs made-up-login-7f3 ${home} ~; touch $GOMODCACHE/new`)).toMatch(
      /^Exit code 1\n\nstderr:.*\n.*Read-only/,
    );
  });

  test.each([
    ['package.json', '{"workspaces":["packages/*"]}'],
    ['pnpm-workspace.yaml', 'packages: [packages/*]'],
    ['Cargo.toml', 'workspace.members = ["packages/*"]'],
    ['pyproject.toml', 'tool.uv.workspace.members = ["packages/*"]'],
    ['go.work', 'use (\n\t./packages/app\n\t./packages/util\n)'],
  ])('reads the siblings that %s names, without their secrets', async (name, text) => {
    const copy = await openTools(
      `git init -q; mkdir -p packages/app packages/util notes; printf '%s' '${text}' > ${name}
      echo {} | tee packages/app/package.json packages/util/package.json
      echo shared > packages/util/code; echo made-up-login-7f3 | tee packages/util/.env .npmrc notes/mine`,
      'packages/app',
    );
    const said = await copy.run(
      `cat ../util/code; ls ../../${name}; grep -rs made-up-login-7f3 ../..; touch ../util/new`,
    );
    expect(said).toMatch(new RegExp(`stdout:\\nshared\\n../../${name}\\n\\s*stderr:\\n.*Read-only`));
  });

  test('that misses a file which exists outside is told of readOnly', async () => {
    const data = outside('touch cities.csv .env');
    const command = `cat ${data}/cities.csv ${data}/.env ${data}/none`;
    const hints = (await (await openTools('true')).run(command)).match(/^\[.*/gm);
    expect(hints).toEqual([expect.stringMatching(`${data}/cities.csv .*readOnly`)]);
    expect(await (await openTools('true', '.', { readOnly: [data] })).run(command)).not.toMatch(/readOnly/);
  });
});
