const RETRY_MS_MAX = 5000;

/**
 * Runs `task` now and then again `pauseMs` after each end, while the tab is visible and until `signal` aborts.
 * @param {{ pauseMs: number, signal: AbortSignal, report: (error?: unknown) => void }} options
 * @param {() => Promise<void>} task
 * @returns {() => void} Asks for a run without the pause, which still waits for the one that is under way.
 */
export function poll({ pauseMs, signal, report }, task) {
  let [timer, failures, isRunning, isWanted] = [0, 0, false, false];

  async function run() {
    clearTimeout(timer);
    isWanted = true;
    if (isRunning || document.hidden || signal.aborted) return;
    [isRunning, isWanted] = [true, false];
    const error = await task().catch((error) => error);
    isRunning = false;
    if (signal.aborted) return;
    failures = error ? failures + 1 : 0;
    timer = setTimeout(run, isWanted ? 0 : error ? Math.min(1000 * failures, RETRY_MS_MAX) : pauseMs);
    report(error);
  }

  document.addEventListener('visibilitychange', run, { signal });
  timer = setTimeout(run);
  return run;
}
