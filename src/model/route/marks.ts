/** Puts a plan's cache marks on a request. */
import type Anthropic from '@anthropic-ai/sdk';
import type { Lifetime, CacheMarks } from '../../log/route.js';
import type { AgentSpec } from '../../log/spec.js';
import type { ModelRequest } from '../request.js';

const MAX_MARKS = 4;

type Mark = Anthropic.CacheControlEphemeral;
type Prefix = Pick<AgentSpec, 'system'> & { tools?: Anthropic.ToolUnion[] };

export const isDefaultMark = (mark: unknown): boolean => JSON.stringify(mark) === '{"type":"ephemeral"}';

const readMark = (block: object): Mark | undefined => Reflect.get(block, 'cache_control') ?? undefined;

/** A system prompt that was given as text becomes one block with the default mark, which is ours to change. */
export const hasSharedMark = ({ system }: Prefix): boolean =>
  Array.isArray(system) && system.length === 1 && isDefaultMark(system[0]?.cache_control);

/** The lifetimes of the marks that the user has put on tools and system blocks. */
export function listOwnMarks(prefix: Prefix): Lifetime[] {
  const system = Array.isArray(prefix.system) && !hasSharedMark(prefix) ? prefix.system : [];
  return [...(prefix.tools ?? []), ...system].flatMap((block) => readMark(block) ?? []).map(({ ttl }) => ttl ?? '5m');
}

/** Replaces the default marks. A request whose `cache_control` the user has set or taken away stays as it is. */
export function markCache(request: ModelRequest, marks: CacheMarks): ModelRequest {
  const { cache_control, ...marked } = request;
  if (!isDefaultMark(cache_control)) return request;
  const own = listOwnMarks(request);
  const place = findEarlier(request.messages);
  const wanted = { ...marks, shared: hasSharedMark(request) && marks.shared, earlier: place && marks.earlier };
  const kept = (['all', 'earlier', 'shared'] as const).filter((at) => wanted[at]).slice(0, MAX_MARKS - own.length);
  // The API refuses an hour's mark after one of five minutes, so a mark lasts as long as any that follows it.
  const toMark = (at: keyof CacheMarks): Mark | undefined => {
    if (!kept.includes(at)) return undefined;
    const isHour = !own.includes('5m') && kept.slice(0, kept.indexOf(at) + 1).some((each) => marks[each] === '1h');
    return { type: 'ephemeral', ...(isHour && { ttl: '1h' }) };
  };

  if (hasSharedMark(request)) marked.system = markLast(request.system as Anthropic.TextBlockParam[], toMark('shared'));
  if (place && toMark('earlier')) {
    const content = markLast(place.content, toMark('earlier'));
    marked.messages = request.messages.with(place.index, { role: 'user', content });
  }
  return toMark('all') ? { ...marked, cache_control: toMark('all') } : marked;
}

/** The message with which the previous request ended: the user's last before the latest reply. */
function findEarlier(messages: Anthropic.MessageParam[]) {
  const reply = messages.findLastIndex(({ role }) => role === 'assistant');
  const index = messages.findLastIndex(({ role }, at) => role === 'user' && at < reply);
  const content = messages[index]?.content;
  return Array.isArray(content) ? { index, content } : undefined;
}

const markLast = <Block extends object>(blocks: Block[], mark: Mark | undefined): Block[] =>
  blocks.map((block, index) => {
    if (index < blocks.length - 1) return block;
    const { cache_control: _, ...bare } = block as Block & { cache_control?: Mark };
    return (mark ? { ...bare, cache_control: mark } : bare) as Block;
  });
