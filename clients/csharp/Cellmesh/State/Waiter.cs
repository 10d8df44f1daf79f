#nullable enable

namespace Cellmesh.State
{
    using System;
    using System.Threading;

    /// <summary>
    /// A caller who waits for a reply, and the deadline. An explicit timeout starts with the call, and never pauses. The default
    /// one stops during an outage and restarts at the resume, so that the outage does not fail a call that the resume will deliver.
    /// </summary>
    internal sealed class Waiter
    {
        public const long Never = long.MaxValue;
        private const long DefaultTimeoutMicros = 30_000_000;
        public readonly Action<Value> Resolve;
        public readonly Action<Exception> Fail;
        private readonly bool hasDefaultTimeout;

        public Waiter(Action<Value> resolve, Action<Exception> fail, TimeSpan? timeout, long nowMicros)
        {
            Resolve = resolve;
            Fail = fail;
            hasDefaultTimeout = timeout is null;
            if (timeout is TimeSpan span && span != Timeout.InfiniteTimeSpan) DeadlineMicros = nowMicros + Micros.Of(span);
        }

        public long DeadlineMicros { get; private set; } = Never;

        public void StartDefaultTimeout(long nowMicros)
        {
            if (hasDefaultTimeout) DeadlineMicros = nowMicros + DefaultTimeoutMicros;
        }

        public void StopDefaultTimeout()
        {
            if (hasDefaultTimeout) DeadlineMicros = Never;
        }
    }
}
