// What every contender tells the model. It imports nothing, so a workflow can import it.
export const MODEL = 'claude-sonnet-5-6';
export const MAX_TOKENS = 1024;
export const SYSTEM = 'Read every page, one at a time.';
export const TOOL = { name: 'read_page', description: 'Returns the text of one page.' };
