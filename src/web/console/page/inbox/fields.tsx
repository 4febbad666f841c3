import { useState } from 'preact/hooks';
import { revealInProse } from '../../../../common/invisible.js';
import { parseExactly } from '../../../../common/json.js';
import type { Fields } from '../parts/buttons.js';
import { isRecord, toText } from '../parts/text.js';
import type { Verdict } from './cards.js';

export const ReasonField = () => (
  <label>
    Reason for the model (optional)
    <textarea name="reason" rows={3} />
  </label>
);

export function AnswerFields({ input }: { input?: unknown }) {
  const [answer, setAnswer] = useState('');
  const options = isRecord(input) && Array.isArray(input.options) ? input.options.map(toText) : [];
  return (
    <>
      {options.length > 0 && (
        <div class="row">
          {options.map((option) => (
            <button type="button" onClick={() => setAnswer(option)}>
              {revealInProse(option)}
            </button>
          ))}
        </div>
      )}
      <label>
        Your answer
        <textarea
          name="answer"
          dir="auto"
          rows={3}
          required
          value={answer}
          onInput={(event) => setAnswer(event.currentTarget.value)}
        />
      </label>
      <label class="row">
        <input type="checkbox" name="isJson" /> It is JSON
      </label>
    </>
  );
}

export function readAnswer({ answer = '', isJson }: Fields): Verdict {
  if (!answer.trim()) throw new Error('The answer is empty, so nothing was sent.');
  try {
    return { verb: 'answer', result: isJson ? parseExactly(answer) : answer };
  } catch (error) {
    throw new Error(`That is not JSON, so nothing was sent. ${(error as Error).message}`, { cause: error });
  }
}
