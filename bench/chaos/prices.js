/** Input is free and all replies cost the same, so a bill can be checked to the cent. */
export const PRICES = { input: 0, output: 50 };
export const USAGE = { input_tokens: 0, output_tokens: 2000 };
export const REPLY_USD = { live: 0.1, batched: 0.05 };
