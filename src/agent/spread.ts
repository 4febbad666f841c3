/** Lets a definition start from another, as in `defineAgent({ ...agent, model })`. */

const ORIGIN = Symbol.for('longhaul.origin');

type Fields = Record<string, unknown>;

/** Notes what a tool or an agent was made from, in a field that spreading copies. */
export function withOrigin<Made extends object>(made: Made, options: object): Made {
  const origin = { made: { ...made }, options };
  return { ...made, [ORIGIN]: () => origin };
}

/** If a tool or an agent was spread into these options: its own options, with what has been changed since. */
export function resolveSpread<Options>(given: Options): Options {
  const fields = Object(given) as Fields & { [ORIGIN]?: () => { made: Fields; options: Fields } };
  const { made, options } = fields[ORIGIN]?.() ?? {};
  if (!made) return given;
  const changed = Object.keys({ ...made, ...fields }).filter((name) => fields[name] !== made[name]);
  return { ...options, ...Object.fromEntries(changed.map((name) => [name, fields[name]])) } as Options;
}
