import { useState } from 'preact/hooks';
import { revealAll } from '../../../../common/invisible.js';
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
              {revealAll(option)}
            </button>
          ))}
        </div>
      )}
      <label>
        Your answer
        <textarea
          name="answer"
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

export const readAnswer = ({ answer, isJson }: Fields): Verdict => ({
  verb: 'answer',
  result: isJson ? readJson(answer) : answer,
});

export function readJson(text = ''): unknown {
  try {
    return parseExactly(text);
  } catch (error) {
    throw new Error(`That is not JSON, so nothing was sent. ${(error as Error).message}`, { cause: error });
  }
}
