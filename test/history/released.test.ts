import { findBatch, guessAncestors, guessOwner } from '../../src/history/released.js';

test.each([
  ['b/0123456789ab', undefined, 'b'],
  ['b/0123456789ab', {}, 'b'],
  ['b/0123456789ab', { format: 3 }, undefined],
  ['b/c/key', { format: 3, batch: 'b' }, 'b'],
  ['b/key', {}, undefined],
])('the run %s with the memo %j is in the batch %s', (id, memo, batch) => expect(findBatch(id, memo)).toBe(batch));

test.each([
  ['agentEnded', 'a/b/end-01234567', 'a/b'],
  ['agentPool', 'a/request-pool+', 'a'],
  ['agentMessageBatch', 'a/request-pool+01234567', 'a'],
  ['agentMessageBatch', 'a/ledger+01234567', 'a'],
  ['agentLedger', 'a/ledger+', 'a'],
  ['other', 'a/ledger+', undefined],
])('without a memo, the %s %s serves %s', (name, workflowId, owner) => {
  expect(guessOwner({ type: { name }, execution: { workflowId } })).toBe(owner);
});

test('without a memo, a sub-agent is below each run that its id names', () => {
  expect(guessAncestors('a/b/1.0-abcdef/~0123456789abc')).toEqual(['a/b/1.0-abcdef', 'a/b']);
});
