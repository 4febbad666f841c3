import { scriptedClient, text, toolCall } from 'longhaul/testing';

const run = (command: string) => toolCall('run_command', { command });
const edit = (old: string, fixed: string) => toolCall('edit_file', { path: 'cart.js', old, new: fixed });

/** A stand-in for Claude, which says "done" too early. The pause stands for a slow test suite. */
const REPLIES = [
  [text('I will see what fails.'), run('node --test'), toolCall('read_file', { path: 'cart.js' })],
  [text('The total ignores the count.'), edit('item.cents', 'item.cents * item.count')],
  [text('Done.')],
  [text('I missed the discount.'), edit('cents - percent', 'Math.round(cents * (1 - percent / 100))')],
  [run('echo "- Fix the total and the discount." >> CHANGELOG.md && sleep 5 && node --test')],
  [text('Both tests pass. The total counts each piece, and a discount is a percentage.')],
];

export const client = scriptedClient(
  ({ messages }) => REPLIES[messages.filter(({ role }) => role === 'assistant').length] ?? [text('My script ends.')],
);
