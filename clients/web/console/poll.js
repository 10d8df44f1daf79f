const RETRY_MS_MAX = 5000;

/**
 * Runs `task` now and then again `pauseMs` after each end, while the tab is visible and until `signal` aborts.
 * @param {{ pauseMs: number, signal: AbortSignal, report: (error?: unknown) => void }} options
 * @param {() => Promise<void>} task
 * @returns {() => void} Runs the task again without the pause: now, or as soon as the run under way has ended.
 */
export function poll({ pauseMs, signal, report }, task) {
  let timer = 0;
  let failures = 0;
  let isRunning = false;
  let isRunRequested = false;

  async function run() {
    clearTimeout(timer);
    isRunRequested = true;
    if (isRunning || document.hidden || signal.aborted) return;

    isRunning = true;
    isRunRequested = false;
    const error = await task().catch((error) => error);
    isRunning = false;
    if (signal.aborted) return;

    failures = error ? failures + 1 : 0;
    timer = setTimeout(run, nextDelayMs());
    report(error);
  }

  function nextDelayMs() {
    if (isRunRequested) return 0;
    if (failures > 0) return Math.min(1000 * failures, RETRY_MS_MAX);
    return pauseMs;
  }

  document.addEventListener('visibilitychange', run, { signal });
  timer = setTimeout(run);
  return run;
}
