import { createHash } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

test('the frozen workflows of 0.2.0 are as they were generated', () => {
  const digest = createHash('sha256').update(readFileSync('src/workflows/released/0.2.0.js')).digest('hex');
  expect(digest).toBe('c533571b9d9dcfa9ff2b90478c19acf4b589dffaf4f5433bd1ea2fe59b7f91ea');
});

test('only the entries choose between releases', () => {
  const sources = readdirSync('src', { recursive: true }).filter((name) => name.endsWith('.ts'));
  const using = (pattern) => sources.filter((name) => pattern.test(readFileSync(join('src', name), 'utf8')));
  expect(using(/\bpatched\(/)).toEqual(['workflows/released/index.ts']);
  expect(new Set(using(/released\/index\.js/))).toEqual(new Set(['activities/index.ts', 'workflows/index.ts']));
});
