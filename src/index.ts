export { type Agent, type AgentOptions, type ApprovalRequest, defineAgent, type ModelClient } from './agents/agent.js';
export { RetryableError, ToolError, UnknownOutcomeError } from './agents/errors.js';
export { content, type ContentBlock } from './agents/returns.js';
export { subagent } from './agents/subagent.js';
export { defineTool, type Tool, type ToolContext, type ToolOptions } from './agents/tool.js';
export type { Budget, Prices } from './core/spec.js';
export { mcpServer, type McpServerOptions } from './mcp/index.js';
