import { closestMatch } from 'leven';

/** What other libraries call our options, where the spelling gives no hint. */
const OTHER_NAMES: Record<string, string[]> = {
  system: ['instructions', 'instruction', 'prompt'],
  inputSchema: ['parameters', 'params', 'args'],
  run: ['execute', 'handler', 'func', 'fn', 'callback'],
  output: ['schema', 'responseformat', 'resulttype'],
  budget: ['maxsteps', 'maxturns', 'maxiterations', 'stopwhen', 'maxusd'],
  usd: ['dollars', 'cost'],
  params: ['temperature', 'topp', 'topk', 'thinking', 'toolchoice', 'betas'],
  tools: ['mcpservers', 'subagents', 'handoffs'],
  retry: ['retries', 'maxretries'],
  maximumAttempts: ['retries', 'maxretries'],
  needsApproval: ['confirm', 'approve'],
  labels: ['tags', 'metadata'],
  input: ['args', 'arguments'],
  deadline: ['by'],
  key: ['id'],
};

const plain = (name: string) => name.toLowerCase().replace(/[_-]/g, '');
const wordsOf = (name: string) => name.split(/[_-]|(?=[A-Z][a-z])/).map(plain);

/** The known name that was most likely meant: its name elsewhere, a near spelling, or one that shares a word. */
export function findNearest(given: string, known: readonly string[]): string | undefined {
  const name = plain(given);
  const spelling = closestMatch(name, known.map(plain), { maxDistance: Math.min(Math.ceil(name.length / 3), 3) });
  const sharing = known.filter((each) =>
    wordsOf(each).some((word) => word.length > 1 && wordsOf(given).includes(word)),
  );
  return (
    known.find((each) => Object.hasOwn(OTHER_NAMES, each) && OTHER_NAMES[each]?.includes(name)) ??
    known.find((each) => plain(each) === spelling) ??
    closestMatch(given, sharing)
  );
}

/** Says that `path` has no such name, and what to write instead. */
export function describeUnknown(noun: string, path: string, name: string, known: readonly string[]): string {
  const nearest = findNearest(name, known);
  const all = known.length > 0 ? `The ${noun}s${path && ` of ${path}`} are: ${known.join(', ')}.` : 'It takes none.';
  const quote = (each: string) => JSON.stringify(path ? `${path}.${each}` : each);
  return `there is no ${noun} ${quote(name)}. ${nearest ? `Did you mean ${quote(nearest)}?` : all}`;
}
