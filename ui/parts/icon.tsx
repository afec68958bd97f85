import type { JSX } from 'preact';

const PATHS = {
  overview: 'M4 4h7v9H4zM15 4h5v5h-5zM15 13h5v7h-5zM4 17h7v3H4z',
  inbox: 'M3 13l3-8h12l3 8v6H3zM3 13h5l1.5 3h5l1.5-3h5',
  plugins: 'M9 3v4M15 3v4M6 7h12v5a6 6 0 0 1-12 0zM12 18v3',
  calls: 'M3 12h4l3-7 4 14 3-7h4',
  history: 'M12 3v5M12 16v5M12 8a4 4 0 1 0 0 8 4 4 0 0 0 0-8',
  fleet: 'M4 4h16v6H4zM4 14h16v6H4zM8 7h.01M8 17h.01',
  good: 'M5 12.5l4.5 4.5 9.5-10',
  warn: 'M12 6v8M12 18v.01',
  bad: 'M7 7l10 10M17 7L7 17',
};

export type IconName = keyof typeof PATHS;

export function Icon({ name }: { name: IconName }): JSX.Element {
  return (
    <svg class="icon" viewBox="0 0 24 24" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}
