/** How deferred tools reach the model: through the API's own references, or else by a list of tools that grows. */
import type Anthropic from '@anthropic-ai/sdk';
import type { ResultContent } from '../log/content.js';
import {
  countDefinitionTokens,
  describeFound,
  isDeferred,
  listLoaded,
  nameOf,
  pickDeferred,
  readFound,
  SEARCH_TOOLS,
} from '../log/deferred.js';

type Request = Pick<Anthropic.MessageCreateParams, 'model' | 'tools' | 'messages'>;
type Block = Anthropic.ContentBlockParam;

const MANY_TOKENS = 10_000;

const toBlocks = ({ content }: Anthropic.MessageParam) => (typeof content === 'string' ? [] : (content as Block[]));

/** A user may also set `defer_loading` by hand, for Anthropic's own search. Such a request stays as it is. */
const hasSearch = ({ tools = [] }: Request) =>
  tools.some(isDeferred) && tools.some((tool) => nameOf(tool) === SEARCH_TOOLS);

/** Puts references in place of each search's text. The API takes no text beside them, and none to a tool that is gone. */
export function loadFound<R extends Request>(request: R): R {
  if (!hasSearch(request)) return request;
  const tools = request.tools ?? [];
  const referring = replaceResults(request, ({ content = '', is_error }, tool) => {
    const found = tool === SEARCH_TOOLS && !is_error ? readFound(tools, content as ResultContent) : [];
    return found.length > 0 ? found.map((each) => ({ type: 'tool_reference', tool_name: nameOf(each) })) : undefined;
  });
  // Other providers serve the Messages API too, but without references.
  return /claude/i.test(request.model) ? referring : withoutDeferred(referring);
}

/** For a back end without references: of the deferred tools, only those that the model has found or called so far. */
export function withoutDeferred<R extends Request>(request: R): R {
  if (!hasSearch(request)) return request;
  const { tools = [], messages } = request;
  const met = messages
    .flatMap(toBlocks)
    .flatMap((block) => (block.type === 'tool_use' ? block.name : listNamed(block)));
  const found = pickDeferred(tools, [...new Set(met)]).map((tool) => {
    const { defer_loading: _, ...definition } = tool as Anthropic.Tool;
    return definition;
  });
  const plain = replaceResults(request, (result) => {
    const names = listNamed(result);
    return names.length > 0 ? describeFound(names) : undefined;
  });
  return { ...plain, tools: [...listLoaded(tools), ...found] };
}

/** The definitions that count as input. The API spells out each reference, also one that repeats another. */
export const listRead = ({ tools = [], messages }: Request): Anthropic.ToolUnion[] => [
  ...listLoaded(tools),
  ...pickDeferred(tools, messages.flatMap(toBlocks).flatMap(listNamed)),
];

/** A notice, if the definitions that every request pays for are long. */
export function describeLongDefinitions(tools: Anthropic.ToolUnion[]): string[] {
  const tokens = countDefinitionTokens(listLoaded(tools));
  if (tokens <= MANY_TOKENS) return [];
  return [
    `The definitions of this agent's tools take about ${Math.round(tokens / 1000)},000 tokens of each request. ` +
      'Set deferred: true on the tools or MCP servers that it seldom needs, and the model loads them on demand.',
  ];
}

function listNamed(block: Block): string[] {
  if (block.type === 'tool_search_tool_result' && 'tool_references' in block.content)
    return block.content.tool_references.map(({ tool_name }) => tool_name);
  if (block.type !== 'tool_result' || !Array.isArray(block.content)) return [];
  return block.content.flatMap((part) => (part.type === 'tool_reference' ? part.tool_name : []));
}

function replaceResults<R extends Request>(
  request: R,
  replace: (result: Anthropic.ToolResultBlockParam, tool?: string) => Anthropic.ToolResultBlockParam['content'],
): R {
  // Ids repeat behind some gateways, so a result belongs to the latest call with its id.
  const called = new Map<string, string>();
  const messages = request.messages.map((message) => {
    if (typeof message.content === 'string') return message;
    const content = toBlocks(message).map((block) => {
      if (block.type === 'tool_use') called.set(block.id, block.name);
      const other = block.type === 'tool_result' && replace(block, called.get(block.tool_use_id));
      return other ? { ...block, content: other } : block;
    });
    return { ...message, content };
  });
  return { ...request, messages };
}
