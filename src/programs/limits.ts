/** Passing one of these fails the program. The model is told them beforehand. */
export const LIMITS = {
  calls: 20_000,
  /** How long it may compute between two calls. */
  computeMs: 20_000,
  memoryBytes: 256 * 2 ** 20,
  /** Of one call's input, as JSON. */
  inputBytes: 500_000,
  /** Of its log: all inputs, and the part of each result that history holds. */
  logBytes: 40e6,
};

export const TOO_SLOW = `It computed for over ${LIMITS.computeMs / 1000} s without a call.`;
