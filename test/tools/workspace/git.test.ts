import { execFileSync, spawnSync } from 'node:child_process';
import { makeBranch } from '../../../src/tools/workspace/branch/index.js';
import { makePatch } from '../../../src/tools/workspace/patch/index.js';
import { describeWithSandbox } from '../../support/sandbox.js';
import { openTools } from './support.js';

const FIRST = `git init -qb main; echo state > .gitignore; mkdir app docs; echo a > app/a; echo d > docs/d
  git add -A; git commit -qm first`;
const CONFLICT = `git checkout -qb other; echo theirs > app/a; git commit -qam theirs
  git checkout -q main; echo ours > app/a; git commit -qam ours`;
const LFS = `git lfs install --local >/dev/null; echo '*.bin filter=lfs diff=lfs merge=lfs -text' > .gitattributes
  head -c 3000 /dev/urandom > model.bin; git add -A; git commit -qm model`;
const hasLfs = process.env.LONGHAUL_TEST_ALL === '1' || spawnSync('git', ['lfs', 'version']).status === 0;

const output = (text) => text.replace(/^Exit code 0(\n\nstdout:\n)?/, '');
const branch = ({ files }, name = 'night') => makeBranch(files, name, 'The rest\n');

describeWithSandbox("the copy's git", () => {
  test.each(
    Object.entries({
      'staged and unstaged changes': 'echo 1 >> app/a; git add app; echo 2 >> app/a; git mv docs/d docs/e; touch new',
      'a merge in progress': `${CONFLICT}; git merge other >/dev/null || true`,
      'a sparse checkout': 'git sparse-checkout set app',
      'a detached head': 'git checkout -q --detach',
      ...(hasLfs && { LFS }),
      ...(process.getuid() === 0 && { 'another owner': 'echo 1 >> app/a; chmod 755 .; chown -R 1234 .' }),
    }),
  )("is the original's, with %s", async (_, state) => {
    const copy = await openTools(`${FIRST}; ${state}`);
    const look = "git -c safe.directory='*' status --porcelain=2 --branch; cat .git/MERGE_HEAD 2>/dev/null || true";
    const trusting = `export GIT_CONFIG_GLOBAL=$(mktemp); git config --global safe.directory '*'; ${look}; rm $GIT_CONFIG_GLOBAL`;
    expect(output(await copy.run(look))).toBe(copy.onHost(trusting));
    expect((await copy.source.workspace.introduce(copy.files)).notices).toEqual([]);
  });

  test('says that it cannot go on with a rebase', async () => {
    const copy = await openTools(`${FIRST}; ${CONFLICT}; git rebase other >/dev/null 2>&1 || true`);
    expect((await copy.source.workspace.introduce(copy.files)).notices).toEqual([expect.stringMatching(/a rebase/)]);
  });

  test('takes no secret for staged', async () => {
    const copy = await openTools(`${FIRST}; echo KEY=hunter2 > .env; git add .env`);
    expect(await copy.run('git diff --cached; git cat-file --batch-all-objects --batch')).not.toMatch(/hunter2/);
  });
});

describeWithSandbox("a run's branch", () => {
  test("has the user's uncommitted work, the run's commits and the rest, and changes nothing else", async () => {
    const copy = await openTools(`${FIRST}; echo KEY=1 > .env; git add .env; git commit -qm key; echo mine >> docs/d`);
    await copy.run(`printf '#!/bin/sh\\ntouch %s/hooked' "$PWD" > hook; chmod +x hook; mkdir .git/hooks
      for name in reference-transaction post-checkout post-index-change; do cp hook .git/hooks/$name; done; rm hook
      echo 1 >> app/a; git -c core.hooksPath=/none commit -qm $'One\\n\\nWhy.' app
      git -c core.hooksPath=/none mv app/a app/b; git -c core.hooksPath=/none commit -qm Two; echo left > left`);
    const look = 'git status --porcelain=2 --branch; git rev-parse main; ls';
    const before = copy.onHost(look);
    expect(await branch(copy)).toMatchObject({ name: 'night', commits: 4 });
    expect(
      copy.onHost('git log --reverse --format=%B --name-status --no-renames main..night').replace(/\s+/g, ' '),
    ).toMatch(/^Keep the changes .* M docs\/d One Why\. M app\/a Two D app\/a A app\/b The rest A left $/);
    expect([copy.onHost(look), copy.onHost('git show night:.env; git fsck 2>&1 | grep -v dangling || true')]).toEqual([
      before,
      'KEY=1\n',
    ]);
  });

  test.each(['main', 'main/x', '-x', 'a..b', '@{-1}'])('cannot be named %s', async (name) => {
    const copy = await openTools(FIRST);
    await copy.run('touch new');
    await expect(branch(copy, name)).rejects.toThrow(/Give (another|a) name/);
  });

  test('is not made without a change, or outside a repository', async () => {
    expect(await branch(await openTools(`${FIRST}; echo mine >> docs/d`))).toBeUndefined();
    await expect(branch(await openTools('touch a'))).rejects.toThrow(/as a patch/);
  });

  test('keeps the parents of a merge that the run has finished', async () => {
    const copy = await openTools(`${FIRST}; ${CONFLICT}; git merge other >/dev/null || true`);
    await copy.run('echo both > app/a; git commit -qam Merged');
    await branch(copy);
    expect(copy.onHost('git show night:app/a; git branch --merged night --format="%(refname:short)"')).toBe(
      'both\nmain\nnight\nother\n',
    );
  });

  test('keeps what a sparse checkout leaves off the disk', async () => {
    const copy = await openTools(`${FIRST}; git sparse-checkout set app`);
    await copy.run('echo 1 >> app/a; git add -A; git commit -qm One; echo 2 >> app/a');
    await branch(copy);
    expect(copy.onHost('git diff --name-status main night')).toBe('M\tapp/a\n');
  });

  test('of a folder inside a repository has its changes at their place', async () => {
    const copy = await openTools(`${FIRST}; echo mine >> docs/d`, 'app');
    await copy.run('echo 1 >> a');
    await branch(copy);
    expect(copy.onHost('git diff --name-status main night')).toBe('M\tapp/a\n');
  });

  test("takes no commit from another repository that the copy's objects lead to", async () => {
    const copy = await openTools(FIRST);
    await copy.run('git commit -qm One --allow-empty; echo /elsewhere > .git/objects/info/alternates');
    await expect(branch(copy)).rejects.toThrow(/cannot be read safely/);
  });

  if (hasLfs)
    test('has pointers for LFS files, whose bytes reach the store, as a patch does', async () => {
      const copy = await openTools(`${FIRST}; ${LFS}`);
      await copy.run('echo one > new.bin; git add -A; git commit -qm One; echo two > model.bin');
      await branch(copy);
      const read = (name) => `git show night:${name} | grep -c sha256; git show night:${name} | git lfs smudge`;
      expect(copy.onHost(`${read('new.bin')}; ${read('model.bin')}`)).toBe('1\none\n1\ntwo\n');
      execFileSync('git', ['apply'], { cwd: copy.files.source, input: await makePatch(copy.files), stdio: 'pipe' });
      expect(copy.onHost('cat new.bin model.bin')).toBe('one\ntwo\n');
    });
});
