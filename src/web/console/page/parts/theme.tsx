import { effect, signal } from '@preact/signals';

const THEME = 'longhaul-theme';
const NEXT: Record<string, string> = { auto: 'dark', dark: 'light', light: 'auto' };

const theme = signal(localStorage.getItem(THEME) ?? 'auto');
effect(() => localStorage.setItem(THEME, (document.documentElement.dataset.theme = theme.value)));

export function ThemeButton() {
  const label = `Theme: ${theme.value}`;
  return (
    <button class="quiet" aria-label={label} title={label} onClick={() => (theme.value = NEXT[theme.value] ?? 'auto')}>
      <span class="theme" />
    </button>
  );
}
