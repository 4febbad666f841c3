import { spawnSync } from 'node:child_process';
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { describeLeftOut } from '../../../src/client/left-out.js';
import { makePatch } from '../../../src/tools/workspace/patch/index.js';
import { describeWithSandbox } from '../../support/sandbox.js';
import { setEnv } from '../sandbox/support.js';
import { folderWith } from '../support.js';
import { open, sh } from './support.js';

const COMMIT = 'git init -q; git add -A; git commit -qm 1 --allow-empty;';
/** Points git at the copy's own repository, as the sandbox does. */
const IN_COPY = 'export GIT_DIR="$PWD/../repository" GIT_WORK_TREE="$PWD";';

const asStoredBy020 = ({ directory, id }) => rmSync(join(directory, id, 'snapshots/original.json'));

/** Applies the patch to the user's folder. Gives the paths that it has, and those that it leaves out. */
async function apply(files) {
  const patch = await makePatch(files);
  const git = (...args) => spawnSync('git', ['apply', '--allow-empty', ...args], { cwd: files.source, input: patch });
  const counts = git('--numstat', '-z').stdout.toString().split('\0').slice(0, -1);
  const { status, stderr } = git('--whitespace=nowarn');
  expect([status, status ? stderr.toString() : '']).toEqual([0, '']);
  return {
    patched: [...new Set(counts.map((line) => line.replace(/^\S+\t\S+\t/, '')))],
    leftOut: patch.leftOut.map(({ path, reason }) => `${path} ${reason}`),
  };
}

/** The user's folder, what the run does, the paths in the patch, and those left out. */
const CASES = {
  'ignored files that are overwritten, deleted and made': [
    `printf 'db\\ncfg\\n*.log\\n' > .gitignore; echo 1 | tee a db cfg > old.log; ${COMMIT}`,
    'echo 2 | tee a db new.log >> old.log; rm cfg',
    ['a'],
    ['cfg ignored', 'db ignored', 'old.log ignored', 'new.log ignored'],
  ],
  'the same in a folder that is no repository': [
    'echo db > .gitignore; echo 1 | tee a > db',
    'echo 2 | tee a > db',
    ['a'],
    ['db ignored'],
  ],
  'a .gitignore that is deleted': [
    `printf 'db\\nout/\\n' > .gitignore; mkdir out; echo 1 | tee db > out/old; ${COMMIT}`,
    'rm .gitignore; echo 2 | tee db out/new > out/old',
    ['.gitignore', 'out/new'],
    ['db ignored', 'out/old ignored'],
  ],
  'a new .gitignore over tracked and untracked files': [
    `mkdir d; echo 1 > d/tracked; ${COMMIT} echo 1 | tee d/mine > d/same`,
    'echo d/ > .gitignore; echo 2 | tee d/tracked > d/new; rm d/mine',
    ['.gitignore', 'd/tracked'],
    ['d/mine ignored', 'd/new ignored'],
  ],
  "a nested .gitignore and the repository's excludes": [
    `mkdir d; echo x > d/.gitignore; ${COMMIT} mkdir -p .git/info; echo y > .git/info/exclude; echo 1 | tee x y > d/x`,
    'echo 2 | tee x y > d/x',
    ['x'],
    ['d/x ignored', 'y ignored'],
  ],
  'tracked files that a rule ignores': [
    `echo 1 | tee a.log > b.log; ${COMMIT} echo '*.log' > .gitignore; echo 1 > c.log; git add -f c.log`,
    'echo 2 | tee a.log > c.log; rm b.log',
    ['a.log', 'b.log', 'c.log'],
    [],
  ],
  'an ignored file that the run makes git track, or that the user has stopped tracking': [
    `echo 1 > cfg; ${COMMIT} git rm -q --cached cfg; printf 'db\\ncfg\\n' > .gitignore; echo 1 > db`,
    `${IN_COPY} echo 2 | tee db > cfg; git add -f db`,
    [],
    ['cfg ignored', 'db ignored'],
  ],
  'untracked files': [`${COMMIT} echo 1 | tee a > b`, 'echo 2 > a; rm b', ['a', 'b'], []],
  'templates, and secrets that the run makes anew': [
    `echo A= | tee .env.local.example .npmrc > .env; mkdir .aws; echo AGE-SECRET-KEY-1${'A'.repeat(58)} > key; ${COMMIT}`,
    'echo B= | tee .env .npmrc key .envrc >> .env.local.example; mkdir .aws; touch .aws/config',
    ['.env.local.example', '.envrc'],
    ['.env unseen', '.npmrc unseen', 'key unseen', '.aws/config blocked'],
  ],
  'edits, deletions and moves in ignored folders': [
    `echo 'gen*/' > .gitignore; mkdir gen gen2 gen3; echo 1 | tee gen/a gen/same gen2/b gen3/same > c; ${COMMIT}`,
    'echo 2 > gen/a; rm -r gen2; mv c gen',
    ['c'],
    ['gen/a ignored', 'gen/c ignored', 'gen2/b ignored'],
  ],
  'a file that git moves into an ignored folder': [
    `echo build/ > .gitignore; echo 1 > run.sh; ${COMMIT}`,
    `${IN_COPY} mkdir build node_modules; touch node_modules/a; git mv run.sh build; git add node_modules`,
    ['build/run.sh', 'run.sh'],
    ['node_modules/a ignored'],
  ],
  'tracked build output that is removed and built again': [
    `mkdir dist; echo 1 > dist/app; ${COMMIT} echo dist/ > .gitignore`,
    ['rm -r dist', 'mkdir dist; touch dist/map', 'echo 2 > dist/app'],
    ['dist/app'],
    ['dist/map ignored'],
  ],
  'dependencies and build output, with a moved file among them': [
    `echo dist/ > .gitignore; ${COMMIT} echo 1 > notes`,
    'mkdir -p dist node_modules/p; for n in 1 2 3 4 5; do touch dist/$n node_modules/p/$n; done; mv notes dist',
    ['notes'],
    ['dist/notes ignored', 'dist/ ignored', 'node_modules/ ignored'],
  ],
  'new files whose place is taken': [
    `printf 'x\\n!x/\\n*.log\\n' > .gitignore; mkdir -p d e/empty f; touch x d/a d/a.log e/a; ${COMMIT}`,
    'rm -r x d e f; mkdir x; touch x/a d e f',
    ['d/a', 'e/a', 'f'],
    ['d/a.log ignored', 'x ignored', 'x/a blocked', 'd blocked', 'e blocked'],
  ],
  'names that git refuses, and odd ones': [
    COMMIT,
    `touch git~1 '.git ' 'é "b" '`,
    ['é "b" '],
    ['.git  refused', 'git~1 refused'],
  ],
};

describeWithSandbox('a patch', () => {
  describe.each([
    ['of a workspace', () => {}],
    ['of a workspace that 0.2.0 stored', asStoredBy020],
  ])('%s', (_, store) => {
    test.each(Object.entries(CASES))('%s', async (_, [source, work, patched, leftOut]) => {
      const workspace = await open(source);
      for (const command of [work].flat()) await workspace.keep(command);
      store(workspace.files);
      expect(await apply(workspace.files)).toEqual({ patched, leftOut });
      const read = `for name in ${patched.map((name) => `'${name}'`).join(' ')}; do cat "$name" 2>&- || echo gone; done`;
      expect(sh(workspace.files.source, read)).toBe(await workspace.look(read));
    });

    test('in a sub-folder, it follows the rules and the index of the repository', async () => {
      const workspace = await open(
        `mkdir apps; touch apps/kept.log; ${COMMIT} printf '*.log\\n/ap*/db' > .gitignore; touch apps/db apps/a.log`,
        'apps',
      );
      await workspace.keep('echo 2 | tee kept.log db > a.log');
      store(workspace.files);
      expect(await apply(workspace.files)).toEqual({
        patched: ['apps/kept.log'],
        leftOut: ['a.log ignored', 'db ignored'],
      });
    });

    test('it is the same once it has been applied', async () => {
      const workspace = await open(`echo 1 > a; ${COMMIT}`);
      await workspace.keep('echo 2 | tee a > b');
      store(workspace.files);
      const first = await makePatch(workspace.files);
      await apply(workspace.files);
      expect(await makePatch(workspace.files)).toEqual(first);
    });
  });

  test.each([
    ['in their usual place', { '.config/git/ignore': '*.mine' }],
    ['that the settings name', { '.gitconfig': '[core]\nexcludesFile = ~/rules', rules: '*.mine' }],
  ])("the user's global excludes count, %s", async (_, home) => {
    const HOME = folderWith(home);
    setEnv({ HOME, XDG_CONFIG_HOME: '', GIT_CONFIG_GLOBAL: join(HOME, '.gitconfig') });
    for (const start of [COMMIT, '']) {
      const workspace = await open(`${start} touch a.mine`);
      await workspace.keep('echo 2 | tee a.mine b.mine > c');
      expect(await apply(workspace.files)).toEqual({ patched: ['c'], leftOut: ['a.mine ignored', 'b.mine ignored'] });
    }
  });

  test.each([
    ['* text=auto', 'a\\r\\nb\\r\\n', 'a\\r\\nc\\r\\n'],
    ['* text eol=crlf', 'a\\r\\nb\\r\\n', 'a\\r\\nc\\r\\n'],
    ['* text=auto', 'a\\r\\n', 'a\\0\\r\\n'],
    ['* text=auto -diff', 'a\\r\\n', 'b\\r\\n'],
    ['file working-tree-encoding=UTF-16LE-BOM', '\\377\\376a\\0\\n\\0', '\\377\\376b\\0\\n\\0'],
    ['file ident', '$Id: 1234 $\\na\\n', 'b\\n'],
  ])('it gives the same bytes under the attributes %s', async (attributes, before, after) => {
    const workspace = await open(`echo '${attributes}' > .gitattributes; printf '${before}' > file; git init -q`);
    await workspace.keep(`printf '${after}' > file`);
    await apply(workspace.files);
    expect(sh(workspace.files.source, 'cat file')).toBe(await workspace.look('cat file'));
  });

  test("a file that is not in its attribute's encoding is left out", async () => {
    const workspace = await open(`echo '*.rc working-tree-encoding=UTF-16' > .gitattributes; git init -q`);
    await workspace.keep('echo 12 | tee a > b.rc');
    expect(await apply(workspace.files)).toEqual({ patched: ['a'], leftOut: ['b.rc refused'] });
  });

  test("the notice is short, and begins with the user's own files", async () => {
    const workspace = await open(`printf '*.log\\nout/' > .gitignore; touch z.log`);
    await workspace.keep('mkdir out; seq -f %g.log 30 | xargs touch; seq -f out/%g 30 | xargs touch; rm z.log');
    const lines = describeLeftOut(await makePatch(workspace.files)).split('\n');
    expect([lines.length, lines[1], lines[2], lines[21]]).toEqual([
      23,
      '  z.log: git ignores it',
      '  out/ (30 files): git ignores it',
      expect.stringContaining('12 more'),
    ]);
  });

  test('whatever the run does, it applies, spares ignored files, and has or names each change', async () => {
    const path = fc.constantFrom('a', 'a/b', 'a/b.log', 'a/c/d', 'b.log', 'c d', 'out', 'out/a', 'out/c/d', '.env');
    const rules = fc.subarray(['*.log', 'out/', 'a', '!a/', 'c*', '!b.log', '/a/*']);
    const clear = (name) => `d=$(dirname '${name}'); rm -f "\${d%/*}" "$d" || :; rm -rf '${name}'; mkdir -p "$d"`;
    const step = fc.oneof(
      {
        weight: 4,
        arbitrary: fc
          .tuple(path, fc.constantFrom('1\\n', 'two\\r\\n', '\\0', ''))
          .map(([name, text]) => `${clear(name)}; printf '${text}' > '${name}'`),
      },
      path.map((name) => `rm -rf '${name}'`),
      path.map((name) => `${clear(name)}; ln -s nowhere '${name}'`),
      path.map((name) => `${clear(name)}; mkdir '${name}'`),
      path.map((name) => `chmod +x '${name}' || :`),
      path.map((name) => `git add -f '${name}' || :`),
      {
        weight: 2,
        arbitrary: fc
          .tuple(fc.constantFrom('.gitignore', 'a/.gitignore'), rules)
          .map(([name, lines]) => `${clear(name)}; printf '${lines.join('\\n')}' > ${name}`),
      },
    );
    const script = fc
      .array(step, { minLength: 3, maxLength: 8 })
      .map((steps) => `exec 2>/dev/null; ${steps.join('; ')};`);
    const LOOK = `find . \\( -name .git -o -name state \\) -prune -o ! -type d -printf '%P:%y%m%l' -type f -exec sh -c 'cksum < "$0"' {} \\; -o -type l -printf '\\n'`;
    const toFiles = (listing) => Object.fromEntries(listing.split('\n').map((line) => line.split(':')));

    const property = fc.asyncProperty(script, script, script, script, async (committed, local, first, second) => {
      const workspace = await open(`git init -q; ${committed} ${COMMIT} ${local}`);
      const { source } = workspace.files;
      const ignored = sh(source, 'git ls-files -z --others --ignored --exclude-standard').split('\0');
      const [before, given] = [toFiles(sh(source, LOOK)), toFiles(await workspace.look(LOOK))];
      for (const work of [first, second]) await workspace.keep(IN_COPY + work);
      const made = toFiles(await workspace.look(LOOK));
      const { patched, leftOut } = await apply(workspace.files);
      const after = toFiles(sh(source, LOOK));

      expect(patched.filter((name) => ignored.includes(name))).toEqual([]);
      const names = Object.keys({ ...before, ...made, ...after });
      expect(names.filter((name) => after[name] !== (patched.includes(name) ? made : before)[name])).toEqual([]);
      const isNamed = (name) =>
        leftOut.some((line) => line.startsWith(`${name} `) || name.startsWith(/.*\/(?= )/.exec(line)?.[0]));
      expect(names.filter((name) => made[name] !== given[name] && !patched.includes(name) && !isNamed(name))).toEqual(
        [],
      );
    });
    await fc.assert(property, {
      seed: 1,
      numRuns: 8,
      endOnFailure: true,
    });
  }, 180_000);
});
