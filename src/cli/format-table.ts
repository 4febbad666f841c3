import { revealInProse } from '../common/invisible.js';

export async function formatTable(rows: string[][]): Promise<string> {
  const { default: Table } = await import('cli-table3');
  const chars = Object.fromEntries(Object.keys(new Table().options.chars).map((border) => [border, '']));
  const table = new Table({ chars, style: { border: [], 'padding-left': 0, 'padding-right': 2, compact: true } });
  table.push(...rows.map((row) => row.map((cell) => revealInProse(cell).replaceAll('\n', ' '))));
  return table.toString().replace(/ +$/gm, '');
}
