import { jest } from '@jest/globals';
import { endLine, notePiece, printJson } from '../../src/cli/output.js';
import { describeApproval } from '../../src/cli/words.js';
import { revealInProse } from '../../src/common/invisible.js';
import { verbatim } from '../../src/common/labels.js';

const approvalOf = (input) => describeApproval({ callId: 'c', tool: 't', input, reason: 'rule' });

function written(stream, action) {
  const write = jest.spyOn(stream, 'write').mockReturnValue(true);
  action();
  const text = write.mock.calls.map(([piece]) => piece).join('');
  write.mockRestore();
  return text;
}

test.each([0xad, 0x34f, 0x200b, 0x200d, 0x202e, 0x2060, 0x2800, 0x3164, 0xfe0f, 0x1d173, 0xe0041, 0xe0100])(
  'code point %i is shown everywhere, and reads back from JSON',
  (code) => {
    const text = `a${String.fromCodePoint(code)}b`;
    const json = written(process.stdout, () => printJson(text));
    for (const shown of [revealInProse(text), approvalOf(text), json]) expect(shown).toMatch(/a(\\u[\da-f]{4})+b/);
    expect(JSON.parse(json)).toBe(text);
    expect(verbatim(text, 9)).toBe('`a�b`');
  },
);

const WRITING = 'می\u200cخواهم ❤️ 👩🏽‍💻 🏳️‍🌈 1️⃣';

test('words and emoji keep their joiners, also when they come in pieces', () => {
  const scotland = '🏴\u{e0067}\u{e0062}\u{e0073}\u{e0063}\u{e0074}\u{e007f}';
  expect(revealInProse(WRITING + scotland)).toBe(WRITING + scotland);
  expect(verbatim(WRITING, 70)).toBe(`\`${WRITING}\``);
  const stream = () => (Array.from(WRITING).forEach((piece) => notePiece(piece)), endLine());
  expect(written(process.stderr, stream)).toBe(`${WRITING}\n`);
});

test('an emoji cannot carry a hidden message', () => {
  expect(revealInProse('❤\ufe0f\ufe0f🏴\u{e0041}\u{e007f}')).toBe('❤\ufe0f\\ufe0f🏴\\udb40\\udc41\\udb40\\udc7f');
});

test('an approver sees even joiners, and spaces that a shell does not take for one', () => {
  expect(approvalOf('می\u200cروم rm\u00a0x')).toContain('"می\\u200cروم rm\\u00a0x"');
});
