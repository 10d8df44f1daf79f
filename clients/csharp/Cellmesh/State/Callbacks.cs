#nullable enable

namespace Cellmesh.State
{
    using System;
    using System.Collections.Generic;
    using System.Runtime.ExceptionServices;

    /// <summary>
    /// Queues the game's callbacks until a whole message has been applied, so that none sees half a frame. It also collects their
    /// exceptions, so that a bug in one callback stops neither the others nor the poll.
    /// </summary>
    internal sealed class Callbacks
    {
        private readonly Queue<Action> due = new Queue<Action>();
        private readonly List<Exception> thrown = new List<Exception>();

        public void Add(Action callback) => due.Enqueue(callback);

        public void Discard() => due.Clear();

        public void Run()
        {
            while (due.TryDequeue(out var callback))
            {
                try
                {
                    callback();
                }
                catch (Exception error)
                {
                    thrown.Add(error);
                }
            }
        }

        public void Rethrow()
        {
            if (thrown.Count == 0) return;

            var error = thrown.Count == 1 ? thrown[0] : new AggregateException(thrown);
            thrown.Clear();
            ExceptionDispatchInfo.Throw(error);
        }
    }
}
