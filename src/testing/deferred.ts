// What the Messages API makes of deferred tools and of references to them.
import { type MessagesRequest, tokensIn, toolResults } from './request.js';

const isDeferred = (tool: object) => 'defer_loading' in tool && tool.defer_loading === true;

const listReferences = (content: unknown): string[] =>
  (Array.isArray(content) ? (content as { type: string; tool_name: string }[]) : []).flatMap((part) =>
    part.type === 'tool_reference' ? part.tool_name : [],
  );

const findTool = ({ tools }: MessagesRequest, name: string) =>
  tools?.find((tool) => 'name' in tool && tool.name === name);

export function deferralProblem(request: MessagesRequest): string | undefined {
  const { tools = [] } = request;
  if (tools.length > 0 && tools.every(isDeferred)) return 'At least one tool must have defer_loading=false.';
  const cached = tools.find((tool) => isDeferred(tool) && tool.cache_control);
  if (cached && 'name' in cached)
    return `Tool '${cached.name}' cannot have both defer_loading=true and cache_control set.`;
  for (const { content } of toolResults(request)) {
    const names = listReferences(content);
    if (names.length > 0 && names.length !== content?.length)
      return 'Tool definitions/code execution functions cannot be mixed with other content';
    const unknown = names.find((name) => !findTool(request, name));
    if (unknown !== undefined) return `Tool reference '${unknown}' not found in available tools`;
  }
  return undefined;
}

/** A deferred definition counts once for each reference to it. `json` is the request as it was sent. */
export function countInput(request: MessagesRequest, json = JSON.stringify(request)): number {
  // The shape of the request has not been checked yet.
  if (!json.includes('"defer_loading":true') || !Array.isArray(request.tools) || !Array.isArray(request.messages))
    return tokensIn(json);
  const found = toolResults(request).flatMap(({ content }) => listReferences(content));
  const tools = [...request.tools.filter((tool) => !isDeferred(tool)), ...found.map((name) => findTool(request, name))];
  return tokensIn(JSON.stringify({ ...request, tools }));
}
