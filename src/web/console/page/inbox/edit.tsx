import { type OutputUnit, Validator } from '@cfworker/json-schema';
import { useState } from 'preact/hooks';
import type { Fate } from '../../requests.js';
import { useLoad } from '../load.js';
import { Dialog } from '../parts/buttons.js';
import { Loaded } from '../parts/states.js';
import { toLine } from '../parts/text.js';
import { fatePath, type Request } from './cards.js';
import { ObjectFields } from './schema-form.js';

interface EditProps {
  request: Request;
  /** Gets no input if nothing was changed. */
  approve: (input: unknown) => Promise<void>;
  onClose: () => void;
}

export function EditDialog({ request, approve, onClose }: EditProps) {
  const load = useLoad<Fate>(fatePath(request));
  const [input, setInput] = useState(request.input);
  async function submit() {
    if (load.value?.type !== 'open') throw new Error('There is nothing to approve.');
    const { errors } = new Validator(load.value.schema, '2020-12', false).validate(input);
    if (errors.length > 0) throw new Error(['Nothing was sent.', ...describeErrors(errors)].join('\n'));
    await approve(JSON.stringify(input) === JSON.stringify(request.input) ? undefined : input);
  }
  return (
    <Dialog title={`Edit the input of ${toLine(request.tool)}`} verb="Approve edited" onClose={onClose} submit={submit}>
      <Loaded load={load}>
        {(fate) =>
          fate.type === 'open' ? (
            <ObjectFields schema={fate.schema} value={input} onChange={setInput} />
          ) : (
            <p>This request no longer waits.</p>
          )
        }
      </Loaded>
    </Dialog>
  );
}

/** The form counts a list's items from 1. */
const toLabel = (part: string) => (/^\d+$/.test(part) ? Number(part) + 1 : part);

/** The validator also reports each object and list that holds an error, which adds nothing. */
function describeErrors(errors: OutputUnit[]): Set<string> {
  const innermost = errors.filter(
    ({ keywordLocation }) => !errors.some((other) => other.keywordLocation.startsWith(`${keywordLocation}/`)),
  );
  return new Set(
    innermost.map(({ instanceLocation, error }) => {
      const field = decodeURI(instanceLocation).split('/').slice(1).map(toLabel).join(' ');
      const words = error.replace(/^Instance does not have required property (".*")\./, 'Fill in $1.');
      return `${field && `${field}: `}${words.replace(/^(Instance|String) /, 'It ')}`;
    }),
  );
}
