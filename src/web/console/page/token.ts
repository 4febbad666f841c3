/** A link's token takes the place of the stored one only once the console has accepted it, since the link may be old. */
import { signal } from '@preact/signals';

const TOKEN = 'longhaul-token';

export const token = signal(sessionStorage.getItem(TOKEN) ?? localStorage.getItem(TOKEN));
export const isRefused = signal(false);

export function tryToken(given: string): void {
  sessionStorage.setItem(TOKEN, given);
  token.value = given;
  isRefused.value = false;
}

export const keepToken = (accepted: string): void => localStorage.setItem(TOKEN, accepted);

/** False if there is no other token to try. */
export function replaceToken(refused: string): boolean {
  if (refused === token.peek()) tryToken(localStorage.getItem(TOKEN) ?? refused);
  isRefused.value = refused === token.peek();
  return !isRefused.peek();
}
