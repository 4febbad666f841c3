import { useState } from 'preact/hooks';
import { revealInProse } from '../../../../common/invisible.js';
import type { ResultBlock, ResultContent } from '../../../../log/content.js';
import { Modal } from './buttons.js';
import { Text, toLine } from './text.js';

/** A tool's result or, if it `isProse`, a person's message. */
export function Content({ content, isProse }: { content: ResultContent; isProse?: boolean }) {
  const blocks: ResultBlock[] = typeof content === 'string' ? [{ type: 'text', text: content }] : content;
  return (
    <>
      {blocks.map((block) => (isProse && block.type === 'text' ? <Text>{block.text}</Text> : <Block block={block} />))}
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
  if (block.type === 'image' && block.source.type === 'base64')
    return <Picture src={`data:${block.source.media_type};base64,${block.source.data}`} />;
  return (
    <p class="muted">
      [{block.type}
      {'title' in block && block.title && ` ${toLine(block.title)}`}
      {block.source.type === 'url' && ` at ${toLine(block.source.url, 300)}`}]
    </p>
  );
}

function Picture({ src }: { src: string }) {
  const [isLarge, setLarge] = useState(false);
  return (
    <>
      <button class="picture" aria-label="Enlarge the image" onClick={() => setLarge(true)}>
        <img alt="An image" src={src} />
      </button>
      {isLarge && (
        <Modal title="The image" look="large" onClose={() => setLarge(false)}>
          {(close) => (
            <>
              <button onClick={close}>Close</button>
              <img alt="The image at its full size" src={src} onClick={close} />
            </>
          )}
        </Modal>
      )}
    </>
  );
}
