import type { ResultContent } from '../../../../log/content.js';
import { runPath } from '../api.js';
import { useLoad } from '../load.js';
import { Content } from '../parts/content.js';
import { Text } from '../parts/text.js';

interface MessageProps {
  id: string;
  /** The step that it waited for, and its place among the messages that did. */
  step: number;
  index: number;
  text: string;
  note?: string;
}

export const Message = (props: MessageProps) => (
  <div class="message stack tight">
    {props.text.includes('[image]') ? <WithImages {...props} /> : <Text>{props.text}</Text>}
    {props.note && <small class="muted">{props.note}</small>}
  </div>
);

/** A report has only a word in place of each image. */
function WithImages({ id, step, index, text }: MessageProps) {
  const { value } = useLoad<ResultContent[]>(`${runPath(id)}/messages/${step}`);
  return <Content content={value?.[index] ?? text} isProse />;
}
