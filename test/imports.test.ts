import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join, relative, sep } from 'node:path';

const page = readFileSync('docs/architecture.md', 'utf8');
const folders = [...page.slice(page.indexOf('## The folders')).matchAll(/^\| `([\w.-]+)`/gm)].map(([, name]) => name);

const findLayer = (file) => relative('src', file).split(sep)[0].replace('worker.ts', 'worker');

const sources = readdirSync('src', { recursive: true })
  .filter((name) => /\.tsx?$/.test(name))
  .map((name) => join('src', name));

const importsIn = (file) =>
  [...readFileSync(file, 'utf8').matchAll(/(?:from |import\()'(\.[^']+)\.js'/g)].map(([, path]) =>
    join(dirname(file), path + (sources.includes(join(dirname(file), `${path}.tsx`)) ? '.tsx' : '.ts')),
  );

const imports = new Map(sources.map((file) => [file, importsIn(file)]));
const edges = [...imports].flatMap(([from, targets]) => targets.map((to) => ({ from, to })));

test('the architecture page lists every folder', () => {
  expect(folders.toSorted()).toEqual(readdirSync('src').toSorted());
});

test('a folder loads only the folders listed above it', () => {
  const rank = (file) => folders.indexOf(findLayer(file));
  expect(edges.filter(({ from, to }) => rank(to) > rank(from))).toEqual([]);
});

test('no file loads itself by way of others, not even for a type', () => {
  const cycles = [];
  const done = new Set();
  function visit(file, path) {
    if (path.includes(file)) return cycles.push([...path.slice(path.indexOf(file)), file].join(' → '));
    if (done.has(file)) return;
    for (const next of imports.get(file) ?? []) visit(next, [...path, file]);
    done.add(file);
  }
  for (const file of sources) visit(file, []);
  expect(cycles).toEqual([]);
});

test('workflows load nothing of ours but the pure folders', () => {
  const loaded = edges.filter(({ from }) => findLayer(from) === 'workflows').map(({ to }) => findLayer(to));
  expect(new Set(loaded)).toEqual(new Set(['workflows', 'jobs', 'log', 'common']));
});

test('a model step and a tool call know nothing of Temporal', () => {
  const steps = sources.filter((file) => ['model', 'calls'].includes(findLayer(file)));
  expect(steps.filter((file) => readFileSync(file, 'utf8').includes('@temporalio/'))).toEqual([]);
});

test('the install has one copy of each Temporal package', () => {
  const { packages } = JSON.parse(readFileSync('package-lock.json', 'utf8'));
  expect(Object.keys(packages).filter((path) => /.\/node_modules\/@temporalio\//.test(path))).toEqual([]);
});
