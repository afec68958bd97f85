import type { JSX } from 'preact';

const THEMES = { system: 'System theme', light: 'Light theme', dark: 'Dark theme' };

const chosen = (): string => localStorage.getItem('theme') ?? 'system';

export function applyTheme(): void {
  document.documentElement.dataset['theme'] = chosen();
}

export function ThemeChoice(): JSX.Element {
  const choose = ({ currentTarget }: { currentTarget: HTMLSelectElement }): void => {
    localStorage.setItem('theme', currentTarget.value);
    applyTheme();
  };
  return (
    <select aria-label="Theme" value={chosen()} onChange={choose}>
      {Object.entries(THEMES).map(([theme, label]) => (
        <option value={theme}>{label}</option>
      ))}
    </select>
  );
}
