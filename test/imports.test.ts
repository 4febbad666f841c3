import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join, relative, sep } from 'node:path';

const page = readFileSync('docs/architecture.md', 'utf8');
const layers = [...page.slice(page.indexOf('## The folders')).matchAll(/^\| `([\w.]+)`/gm)].map(([, name]) => name);

const layerOf = (file) => relative('src', file).split(sep)[0].replace(/\.js$/, '.ts');

const imports = readdirSync('src', { recursive: true })
  .filter((name) => name.endsWith('.ts'))
  .map((name) => join('src', name))
  .flatMap((file) =>
    [...readFileSync(file, 'utf8').matchAll(/(?:from |import\()'(\.[^']+\.js)'/g)].map(([, path]) => ({
      file,
      from: layerOf(file),
      to: layerOf(join(dirname(file), path)),
    })),
  );

test('the architecture page lists every folder', () => {
  expect(layers.toSorted()).toEqual(readdirSync('src').toSorted());
});

test('a folder loads only the folders listed above it', () => {
  expect(imports.filter(({ from, to }) => layers.indexOf(to) > layers.indexOf(from))).toEqual([]);
});

test('workflows load nothing of ours but the core', () => {
  const loaded = imports.filter(({ from }) => from === 'workflows').map(({ to }) => to);
  expect(new Set(loaded)).toEqual(new Set(['workflows', 'core']));
});
