/** A form for a value, made from its JSON Schema. A field that nobody touches keeps its exact value. */
import type { Schema } from '@cfworker/json-schema';
import { useState } from 'preact/hooks';
import { revealAll } from '../../../../common/invisible.js';
import { parseExactly, parseJson } from '../../../../common/json.js';
import { getField, isRecord, toJson, toText } from '../parts/text.js';

interface Props {
  schema: Schema;
  value: unknown;
  /** `undefined` leaves the field out. */
  onChange: (value: unknown) => void;
}

interface FieldProps extends Props {
  name: string;
  isOptional?: boolean;
}

const toSchema = (given: unknown): Schema => (isRecord(given) ? given : {});

export function ObjectFields({ schema: { properties = {}, required = [] }, value, onChange }: Props) {
  const fields = isRecord(value) ? value : {};
  const [names] = useState(() => Object.keys({ ...properties, ...fields }));
  const change = (name: string, field: unknown) =>
    onChange(Object.fromEntries(Object.entries({ ...fields, [name]: field }).filter(([, each]) => each !== undefined)));
  return (
    <>
      {names.map((name) => (
        <Field
          name={name}
          isOptional={Object.hasOwn(properties, name) && !required.includes(name)}
          schema={toSchema(getField(properties, name))}
          value={getField(fields, name)}
          onChange={(field) => change(name, field)}
        />
      ))}
    </>
  );
}

function Field({ name, isOptional, schema: given, value, onChange }: FieldProps) {
  const [{ schema, type, isNullable }] = useState(() => readType(given, value));
  const empty = isOptional ? undefined : isNullable ? null : type === 'string' ? '' : undefined;
  const props = { schema, value, onChange: (field: unknown) => onChange(field === undefined ? empty : field) };
  const title = `${revealAll(name)}${isOptional ? ' (optional)' : ''}`;
  const hint = given.description && <small class="muted">{String(given.description)}</small>;
  if (type === 'array' || (type === 'object' && schema.properties)) {
    return (
      <fieldset class="stack tight">
        <legend>{title}</legend>
        {hint}
        {type === 'array' ? <Items name={name} {...props} /> : <ObjectFields {...props} />}
      </fieldset>
    );
  }
  const choices = (schema.enum as unknown[] | undefined) ?? (type === 'boolean' ? [true, false] : undefined);
  return (
    <label>
      {title}
      {choices ? (
        <Choice choices={choices} {...props} />
      ) : type === 'string' ? (
        <Words {...props} />
      ) : (
        <Literal isNumber={type === 'number' || type === 'integer'} {...props} />
      )}
      {hint}
    </label>
  );
}

/** Where the schema names no type, the value's own counts. */
function readType(given: Schema, value: unknown) {
  const options: Schema[] = given.anyOf ?? [given.type].flat().map((type) => ({ ...given, type }));
  const filled = options.filter(({ type }) => type !== 'null');
  const [schema = {}] = filled;
  const ownType = Array.isArray(value) ? 'array' : typeof value;
  const type = filled.length === 1 ? (schema.prefixItems ? 'tuple' : (schema.type ?? ownType)) : 'union';
  return { schema: filled.length === 1 ? schema : {}, type, isNullable: filled.length < options.length };
}

function Items({ name, schema, value, onChange }: FieldProps) {
  const items: unknown[] = Array.isArray(value) ? value : [];
  return (
    <>
      {items.map((item, index) => (
        // A field keeps what was typed in it, so all are made anew when one is removed.
        <div class="item" key={`${index} of ${items.length}`}>
          <Field
            name={`${name} ${index + 1}`}
            schema={toSchema(schema.items)}
            value={item}
            onChange={(field) => onChange(items.with(index, field ?? null))}
          />
          <button
            type="button"
            class="quiet"
            aria-label={`Remove ${name} ${index + 1}`}
            onClick={() => onChange(items.toSpliced(index, 1))}
          >
            Remove
          </button>
        </div>
      ))}
      <div>
        <button type="button" onClick={() => onChange([...items, null])}>
          Add to {revealAll(name)}
        </button>
      </div>
    </>
  );
}

const Choice = ({ choices, value, onChange }: Props & { choices: unknown[] }) => (
  <select value={choices.indexOf(value)} onChange={(event) => onChange(choices[Number(event.currentTarget.value)])}>
    <option value={-1} />
    {choices.map((choice, index) => (
      <option value={index}>{revealAll(toText(choice))}</option>
    ))}
  </select>
);

function Words({ value, onChange }: Props) {
  const text = typeof value === 'string' ? value : '';
  return (
    <>
      <textarea
        dir="auto"
        rows={1}
        value={text}
        onInput={(event) => onChange(event.currentTarget.value || undefined)}
      />
      {revealAll(text) !== text && <small class="note text">With its invisible characters: {revealAll(text)}</small>}
    </>
  );
}

/** A number, or JSON for a schema that has no form. A browser's own field for numbers reads "49,90" as 4990. */
function Literal({ isNumber, value, onChange }: Props & { isNumber: boolean }) {
  const [initial] = useState(isNumber && value === null ? '' : toJson(value));
  function onInput({ currentTarget: field }: { currentTarget: HTMLInputElement | HTMLTextAreaElement }) {
    const text = field.value.trim();
    const isValid = !text || (isNumber ? typeof parseJson(text) === 'number' : parseJson(text) !== undefined);
    field.setCustomValidity(isValid ? '' : isNumber ? 'Give a number, such as 49.90.' : 'This is not JSON.');
    if (isValid) onChange(text ? parseExactly(text) : undefined);
  }
  if (isNumber) return <input inputMode="decimal" defaultValue={initial} onInput={onInput} />;
  return (
    <textarea class="json" rows={1} placeholder="JSON" spellcheck={false} defaultValue={initial} onInput={onInput} />
  );
}
