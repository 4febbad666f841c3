import { useEffect, useState } from 'preact/hooks';
import type { RunEvent, RunReport } from '../../../../client/index.js';
import { readLines, request, runPath } from '../api.js';
import { isVisible, sleep } from '../load.js';

/** What the events say of a step, before the report has it. */
export interface LiveStep {
  step: number;
  thinking: string;
  text: string;
}

const RECONNECT_MS = 2000;

/** A hidden tab lets go of its stream, since a browser has only six connections to a host. */
export function useLive({ id, status, steps }: RunReport, onChange: () => void): LiveStep[] {
  const [live, setLive] = useState<LiveStep[]>([]);
  const last = steps.at(-1)?.step ?? 0;
  const hasEnded = status !== 'running' && status !== 'waiting';
  useEffect(() => {
    if (!isVisible.value) return;
    const left = new AbortController();
    async function follow() {
      const response = await request(`${runPath(id)}/events?fromStep=${Math.max(last, 1)}`, { signal: left.signal });
      let heard: LiveStep[] = [];
      for await (const line of readLines(response)) {
        if (!line.startsWith('data:')) continue;
        const event = JSON.parse(line.slice('data:'.length)) as RunEvent;
        setLive((heard = addEvent(heard, event)));
        if (event.type !== 'text' && event.type !== 'thinking') onChange();
        if (event.type === 'end' && hasEnded) left.abort();
      }
    }
    void (async () => {
      // The report shows the error if the console is out of reach.
      while (!left.signal.aborted)
        await follow()
          .catch(() => {})
          .then(() => sleep(RECONNECT_MS));
    })();
    return () => left.abort();
  }, [id, hasEnded, hasEnded && last, isVisible.value]);
  return live.filter(({ step, text, thinking }) => !hasEnded && step > last && (text || thinking));
}

function addEvent(steps: LiveStep[], event: RunEvent): LiveStep[] {
  const { step } = event;
  const now = steps.find((each) => each.step === step) ?? { step, thinking: '', text: '' };
  const put = (changes: Partial<LiveStep>) =>
    [...steps.filter((each) => each !== now).slice(-5), { ...now, ...changes }].toSorted((a, b) => a.step - b.step);
  switch (event.type) {
    case 'text':
    case 'thinking':
      return put({ [event.type]: now[event.type] + event.text });
    case 'discard':
      return put({ text: '', thinking: '' });
    case 'rewind':
      return [];
    default:
      return steps;
  }
}
