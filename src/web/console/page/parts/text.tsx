/** What models and tools wrote is shown only as text, or as an image that is a part of the data. */
import { revealAll, revealInProse } from '../../../../common/invisible.js';
import { brief } from '../../../../common/text.js';
import type { ResultBlock, ResultContent } from '../../../../log/content.js';

export const Text = ({ children }: { children: string }) => <p class="text">{revealInProse(children)}</p>;

export const toText = (value: unknown): string => (typeof value === 'string' ? value : (JSON.stringify(value) ?? ''));

export const toLine = (value: unknown, length = 120): string => revealInProse(brief(toText(value), length));

export const toJson = (value: unknown): string => revealAll(JSON.stringify(value, undefined, 2) ?? '');

const toShortJson = (value: unknown) =>
  toText(value).length < 60 ? toJson(value).replace(/\n */g, ' ') : toJson(value);

export const isRecord = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

/** Shows all of a value, with its invisible characters, since a person may decide by it. */
export function Data({ value }: { value: unknown }) {
  if (!isRecord(value) || Object.keys(value).length === 0) return <pre>{toJson(value)}</pre>;
  return (
    <dl class="data">
      {Object.entries(value).map(([name, field]) => (
        <div>
          <dt>{revealAll(name)}</dt>
          {typeof field === 'string' && field.trim() ? (
            <dd>{revealAll(field)}</dd>
          ) : (
            <dd class="json">{toShortJson(field)}</dd>
          )}
        </div>
      ))}
    </dl>
  );
}

export function Content({ content }: { content: ResultContent }) {
  const blocks: ResultBlock[] = typeof content === 'string' ? [{ type: 'text', text: content }] : content;
  return (
    <>
      {blocks.map((block) => (
        <Block block={block} />
      ))}
    </>
  );
}

function Block({ block }: { block: ResultBlock }) {
  if (block.type === 'text')
    return (
      <pre class="scroll" tabIndex={0}>
        {revealInProse(block.text)}
      </pre>
    );
  if (block.type === 'image' && block.source.type === 'base64') {
    return <img alt="An image in the result" src={`data:${block.source.media_type};base64,${block.source.data}`} />;
  }
  return (
    <p class="muted">
      [{block.type}
      {block.source.type === 'url' && ` at ${toLine(block.source.url, 300)}`}]
    </p>
  );
}
