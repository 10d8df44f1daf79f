/** As `2:07`. @param {number} seconds */
export function formatClock(seconds) {
  const whole = Math.max(Math.floor(seconds), 0);
  return `${Math.floor(whole / 60)}:${String(whole % 60).padStart(2, '0')}`;
}

/** @param {string} mode The server's name for it, such as `1v1`. */
export const formatMode = (mode) => mode.replace('v', ' v ');
