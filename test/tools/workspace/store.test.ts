import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { forkWorkspace, removeWorkspaces } from '../../../src/tools/workspace/create.js';
import { findDependencies } from '../../../src/tools/workspace/dependencies.js';
import { makePatch } from '../../../src/tools/workspace/patch/index.js';
import { Store } from '../../../src/tools/workspace/store.js';
import { describeWithSandbox } from '../../support/sandbox.js';
import { drive, LIST, newId, open, root, sh, signal } from './support.js';

const SOURCE = `mkdir -p src/deep empty; printf 'a\\r\\nb' > src/a.txt; echo x > src/deep/b; ln -s src/a.txt link
  echo '* text=auto' > .gitattributes; printf '*.log\\nbuilt/\\n' > .gitignore`;

const CHANGES = {
  'an edit that keeps the size and the time': `cp -p src/a.txt t; printf 'b\\r\\na' > src/a.txt; touch -r t src/a.txt; rm t`,
  'new, removed and executable files': `echo n > new; rm src/deep/b; chmod +x src/a.txt; head -c 999 /dev/urandom > bin`,
  'a folder that becomes a link, and a link that becomes a folder': `rm -r src link; ln -s /etc src; mkdir link; echo x > link/y`,
  'a file that becomes a folder, and a folder a file': `rm -r src/a.txt src/deep; mkdir src/a.txt; echo > src/a.txt/in; echo f > src/deep`,
  'odd names': `echo 1 > "$(printf 'caf\\351')"; mkdir ':x [y]'; echo 2 > ':x [y]/-z'; echo 3 > "$(printf 'two\\nlines')"`,
  'a repository inside': `git init -q inner; echo i > inner/file`,
};

describeWithSandbox("a workspace's store", () => {
  test.each(
    Object.entries({ ...CHANGES, 'empty folders and an ignored file': 'rmdir empty; mkdir -p x/y; echo >> run.log' }),
  )('a snapshot keeps, and a rollback undoes, %s', async (_, script) => {
    const workspace = await open(SOURCE);
    // Git sees such an edit by the file's change time, which it may keep only to the second.
    if (script.includes('touch')) sh(root, 'sleep 1');
    const before = await workspace.look();
    await workspace.lose(script);
    expect(await workspace.look()).toBe(before);

    await workspace.keep(script);
    const after = await workspace.look();
    expect(after).not.toBe(before);
    await workspace.lose('find . -mindepth 1 -maxdepth 1 ! -name .git -exec rm -rf {} +');
    expect(await workspace.look()).toBe(after);
  });

  test.each(Object.entries(CHANGES).slice(1))('the patch makes the same of the source: %s', async (_, script) => {
    const workspace = await open(`${SOURCE}; rm -r empty .gitattributes`);
    await workspace.keep(script);
    const { source } = workspace.files;
    execFileSync('git', ['apply', '--whitespace=nowarn'], { cwd: source, input: await makePatch(workspace.files) });
    const list = LIST.replace('-name .git', '\\( -name .git -o -name state \\)').replace(
      '| sort',
      "| grep -av '^d' | sort",
    );
    expect(sh(source, list)).toBe(await workspace.look(list));
  });

  test.each([
    ['a known file', 'src/a.txt', 'echo new > src/a.txt'],
    ['a file behind a link', 'link', 'echo new > link'],
    ['a new file in an empty folder', 'empty/in/new', 'mkdir empty/in; echo new > empty/in/new'],
    ['the rules of what is ignored', '.gitignore', 'echo > .gitignore'],
    ['a file with the bytes that it had', 'src/deep/b', 'echo x > src/deep/b'],
  ])('naming the one file that was written gives the same snapshot: %s', async (_, path, script) => {
    async function write(onlyFile?: string) {
      const { files } = await open(`${SOURCE}; mkdir built; echo b > built/b`);
      return new Store(files, signal).change((places) => sh(places.files, script), onlyFile);
    }
    expect(await write(path)).toEqual(await write());
  });

  test('a call that changes nothing takes no snapshot', async () => {
    expect((await (await open(SOURCE)).lose('cat link')).snapshot).toBeUndefined();
  });

  test('an ignored folder is copied, is left as it is by a rollback, and is in no patch', async () => {
    const workspace = await open(
      `${SOURCE}; mkdir -p node_modules/p built; echo k > node_modules/p/test.key; echo 1 > built/old`,
    );
    await workspace.lose('echo 2 > built/old');
    await workspace.keep('echo x > run.log; echo y > node_modules/p/new');
    expect(await workspace.look('cat built/old node_modules/p/test.key')).toBe('2\nk\n');
    expect((await makePatch(workspace.files)).toString()).toBe('');
  });

  test('a tracked file in an ignored folder, and a folder that is no longer ignored, are in the patch', async () => {
    const workspace = await open(`${SOURCE}; mkdir built; echo 1 > built/kept; git init -q; git add -f built`);
    await workspace.keep('echo 2 > built/kept; mkdir src/built; echo 3 > src/built/late');
    await workspace.keep('echo > .gitignore');
    expect((await makePatch(workspace.files)).toString()).toMatch(/b\/built\/kept[^]*b\/src\/built\/late/);
  });

  test('the copy has the history, and no credential, hook or token', async () => {
    const workspace = await open(`${SOURCE}; echo SECRET > .env; echo KEY= > .env.example; echo SECRET > .npmrc
    git init -q; git add src/deep .npmrc; git commit -qm first; git remote add origin https://me:SECRET@example.com/r
    echo SECRET > .git/hooks/pre-commit; mkdir state; echo SECRET > state/db
    printf -- '-----BEGIN PRIVATE KEY-----\\nSECRETSECRET\\n' > server.pem`);
    const git = 'git --git-dir=../repository --work-tree=.';
    expect(await workspace.look('grep -rl SECRET .. || true')).toBe('');
    expect(await workspace.look(`${git} log --format=%s; ${git} status -suno; cat .env.example`)).toBe('first\nKEY=\n');
    await workspace.lose(`${git} commit -q --allow-empty -m second`);
    expect(await workspace.look(`${git} log --format=%s`)).toBe('first\n');
  });

  test.each([
    ['a whole clone', 'true'],
    [
      'a shallow clone',
      'mv .git .all; git clone -q --bare --depth 1 "file://$PWD/.all" .git; git config core.bare false; git reset -q; rm -rf .all',
    ],
  ])('the history of %s has the branches, and nothing that was stashed or only staged', async (_, prepare) => {
    const workspace = await open(`git init -q; for n in 1 2; do echo $n > file; git add .; git commit -qm $n; done
    ${prepare}; git tag v1; git update-ref refs/remotes/origin/next HEAD; git checkout -q --detach
    echo SECRET1 > .npmrc; git stash -qu; echo SECRET2 > .env; git add .env; git reset -q`);
    const git = 'git --git-dir=../repository --work-tree=.';
    expect(await workspace.look(`${git} cat-file --batch-all-objects --batch`)).not.toContain('SECRET');
    expect(await workspace.look(`${git} show v1:file origin/next:file HEAD:file; ${git} status -s`)).toBe('2\n2\n2\n');
  });

  test("a tracked file that is left out is no deletion, and Yarn's settings go only if they hold a login", async () => {
    const list = async (settings) => {
      const workspace = await open(`echo '${settings}' > .yarnrc.yml; mkdir keychains; touch keychains/a.ts .env.d.ts
      printf -- '-----BEGIN PRIVATE KEY-----\\nSECRETSECRET\\n' > server.pem; git init -q; git add .; git commit -qm 1`);
      return workspace.look('git --git-dir=../repository --work-tree=. status -s; find . -type f | sort | xargs');
    };
    expect(await list('npmAuthToken: "${TOKEN}"')).toBe('./.env.d.ts ./.yarnrc.yml ./keychains/a.ts\n');
    expect(await list('npmAuthToken: "SECRET"')).toBe('./.env.d.ts ./keychains/a.ts\n');
  });

  test("the repository's own excludes hold in the copy, and one named files spares the copy itself", async () => {
    const workspace = await open(`git init -q; mkdir -p src .git/info; echo 1 > src/a; git add .; git commit -qm 1
    echo files/ > .git/info/exclude`);
    await workspace.keep('echo 2 > src/a; mkdir files; touch files/upload new');
    expect((await makePatch(workspace.files)).toString().match(/(?<= b\/).*(?=\n(new file|index))/g)).toEqual([
      'new',
      'src/a',
    ]);
    expect(await workspace.look('git --git-dir=../repository --work-tree=. status -s')).toBe(' M src/a\n?? new\n');
  });

  const REPOSITORY = `git init -q; printf '*.log\\ndist/\\n' > .gitignore; mkdir dist; echo 1 | tee a > dist/old
    git add -f .; git commit -qm 1`;
  const GIT = 'export GIT_DIR=../repository GIT_WORK_TREE=.;';
  const listPatched = async (files) => (await makePatch(files)).toString().match(/(?<=^diff --git a\/)\S+/gm);

  test('a patch has the ignored files that the copy has begun to track', async () => {
    const workspace = await open(REPOSITORY);
    await workspace.keep(`${GIT} git mv dist/old dist/new; git mv a a.log; touch other.log`);
    expect(await listPatched(workspace.files)).toEqual(['a', 'a.log', 'dist/new', 'dist/old']);
  });

  test("a patch follows its own step's rules, whatever is on disk", async () => {
    const workspace = await open(REPOSITORY);
    await workspace.keep('mkdir gen out; touch gen/a out/a');
    await workspace.lose('echo gen/ >> .gitignore; mv out moved; ln -s moved out');
    expect(await listPatched(workspace.files)).toEqual(['gen/a', 'out/a']);
  });

  test('a patch can leave out more files than a command line holds', async () => {
    const workspace = await open(REPOSITORY);
    const folder = Array(12).fill('x'.repeat(250)).join('/');
    await workspace.keep(`echo 2 > a; mkdir -p ${folder}; cd ${folder}; seq -f %g.log 1000 | xargs touch`);
    expect(await listPatched(workspace.files)).toEqual(['a']);
  });

  test('a rollback finds the commit that a command tried to prune', async () => {
    const workspace = await open(REPOSITORY);
    await workspace.keep(`${GIT} echo 2 > a; git commit -qam kept`);
    await workspace.lose(
      `${GIT} git commit -q --amend -m lost; git reflog expire --expire=now --all; git gc -q --prune=now`,
    );
    expect(await workspace.look(`${GIT} git log --format=%s`)).toBe('kept\n1\n');
  });

  test('a tracked file among dependencies is rolled back, and is in the patch', async () => {
    const workspace = await open('mkdir -p test/node_modules; echo 1 > test/node_modules/a; git init -q; git add .');
    await workspace.lose('echo 2 >> test/node_modules/a');
    await workspace.keep('echo 3 >> test/node_modules/a');
    expect((await makePatch(workspace.files)).toString()).toMatch(/ 1\n\+3\n$/);
  });

  test.each([
    ['*.log\\r\\n!kept.log\\n/packages/*/dist/\\n/own\\n**/cache/x\\npackages/other/own', 'kept.log own src/dist/a'],
    ['*', 'a.log cache/x dist/a kept.log local own src/dist/a'],
  ])("the patch of a folder inside a repository follows the repository's rules: %s", async (rules, added) => {
    const workspace = await open(
      `git init -q; mkdir -p packages/app .git/info; printf '${rules}' > .gitignore; echo local > .git/info/exclude`,
      'packages/app',
    );
    await workspace.keep('mkdir -p dist src/dist cache; touch a.log kept.log dist/a src/dist/a own cache/x local');
    expect(
      (await makePatch(workspace.files))
        .toString()
        .match(/(?<= b\/packages\/app\/).*/g)
        .join(' '),
    ).toBe(added);
  });

  test('nothing that a command sets up in git runs outside it', async () => {
    const workspace = await open(SOURCE);
    const trap = `touch ${root}/sprung`;
    await workspace.keep(`echo '* filter=x diff=x' > .gitattributes
    for repo in . src inner; do git init -q $repo; git -C $repo config core.fsmonitor '${trap}'; git -C $repo config filter.x.clean '${trap}'; done`);
    await workspace.keep('echo more > inner/file; echo more >> src/a.txt');
    await workspace.lose('rm inner/file');
    expect([await workspace.look('cat inner/file'), (await makePatch(workspace.files)).length > 0]).toEqual([
      'more\n',
      true,
    ]);
    expect(existsSync(`${root}/sprung`)).toBe(false);
  });

  test('pipes that git would read hold nothing up', async () => {
    const workspace = await open('echo a > a');
    await workspace.lose('mkfifo left; touch file');
    await workspace.keep('mkfifo left .gitignore .gitattributes; mkdir d; echo x > d/x');
    expect((await makePatch(workspace.files)).toString()).toMatch(/b\/d\/x/);
  });

  test('folders that a command closes hide no change, and keep no later command out', async () => {
    const workspace = await open('mkdir d; echo x > d/x');
    await workspace.keep('echo n > d/new; chmod 100 d');
    await workspace.keep('chmod 0 .');
    await workspace.keep('touch later');
    expect((await makePatch(workspace.files)).toString()).toMatch(/b\/d\/new[^]*b\/later/);
  });

  test('a folder whose .git leads nowhere is a plain folder', async () => {
    expect(await (await open('echo "gitdir: /missing" > .git; echo a > a')).look('cat a')).toBe('a\n');
  });

  test('packages above the folder or behind its links are found, and other links open nothing', () => {
    const top = mkdtempSync(join(root, 'outer-'));
    sh(
      top,
      `mkdir -p node_modules common/node_modules other/node_modules/p private env app; touch env/pyvenv.cfg
      ln -s ../common/node_modules ../env app; mv app/env app/.venv; ln -s ../private app/venv
      ln -s ../../other/node_modules/p ../../private common/node_modules`,
    );
    const { paths } = findDependencies(join(top, 'app'), { gitDir: '', isOnline: false });
    expect(paths.filter((path) => path.startsWith(top))).toEqual(
      ['common/node_modules', 'other/node_modules', 'node_modules', 'env'].map((path) => join(top, path)),
    );
  });

  test('a patch of a folder inside a repository applies there', async () => {
    const workspace = await open('git init -q; mkdir app; echo 1 > app/file', 'app');
    await workspace.keep('echo 2 > file');
    execFileSync('git', ['apply'], { cwd: workspace.files.source, input: await makePatch(workspace.files) });
    expect(readFileSync(join(workspace.files.source, 'file'), 'utf8')).toBe('2\n');
  });

  test('a fork does not skip a folder that only a later step ignores', async () => {
    const origin = await open('mkdir node_modules; touch node_modules/dep');
    const early = { ...origin.files };
    await origin.keep('echo gen/ > .gitignore; mkdir gen; touch gen/late');
    const fork = drive({ ...early, ...(await forkWorkspace(newId(), early, signal)) });
    await fork.keep('mkdir gen; touch gen/own');
    expect([await listPatched(fork.files), await fork.look('ls node_modules')]).toEqual([['gen/own'], 'dep\n']);
  });

  test('a fork has the files of its snapshot, and outlives its origin', async () => {
    const origin = await open(`${SOURCE}; mkdir node_modules; echo d > node_modules/dep`);
    await origin.keep('echo first > state.txt');
    const [early, listed] = [{ ...origin.files }, await origin.look()];
    await origin.keep('echo second > state.txt; touch later');
    const fork = drive({ ...early, ...(await forkWorkspace(newId(), early, signal)) });
    mkdirSync(join(early.directory, `${early.id}.draft`));
    await removeWorkspaces(early.directory, [early.id]);
    expect([await fork.look(), sh(early.directory, 'ls')]).toEqual([listed, `${fork.files.id}\n`]);
    expect(() => origin.look()).toThrow(/was deleted/);
  });
});
