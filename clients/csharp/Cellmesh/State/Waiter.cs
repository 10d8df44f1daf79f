#nullable enable

namespace Cellmesh.State
{
    using System;
    using System.Threading;

    /// <summary>
    /// A caller who waits for a reply, and until when. An explicit timeout runs from the call on. The default one runs only
    /// while the client is connected, and afresh after a resume, so that an outage does not fail a call that the resume
    /// will deliver.
    /// </summary>
    internal sealed class Waiter
    {
        public const long Never = long.MaxValue;
        private const long DefaultTimeoutMicros = 30_000_000;
        public readonly Action<Value> Answer;
        public readonly Action<Exception> Fail;
        private readonly bool hasDefaultTimeout;

        public Waiter(Action<Value> answer, Action<Exception> fail, TimeSpan? timeout, long nowMicros)
        {
            Answer = answer;
            Fail = fail;
            hasDefaultTimeout = timeout is null;
            if (timeout is TimeSpan span && span != Timeout.InfiniteTimeSpan) DeadlineMicros = nowMicros + span.Ticks / 10;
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
