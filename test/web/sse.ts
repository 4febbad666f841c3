/** The events of a response, each with its id. */
export async function* readEvents(response) {
  let rest = '';
  for await (const piece of response.body?.pipeThrough(new TextDecoderStream()) ?? []) {
    const frames = (rest + piece).split('\n\n');
    rest = frames.pop();
    for (const frame of frames) {
      const [, id, json] = /^id: (.*)\ndata: (.*)$/s.exec(frame) ?? [];
      if (id) yield { id, ...JSON.parse(json) };
    }
  }
}

/** Leaves the stream after the first event that `isLast` accepts. */
export async function collect(events, isLast = () => false) {
  const all = [];
  for await (const event of events) if (all.push(event) && isLast(event, all)) break;
  return all;
}

export const textIn = (events) => events.flatMap(({ type, text }) => (type === 'text' ? text : [])).join('');
