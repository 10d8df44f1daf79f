#nullable enable

namespace Cellmesh.State
{
    using System;
    using System.Collections.Generic;
    using System.Runtime.ExceptionServices;

    /// <summary>Holds the game's callbacks back until a whole message has been applied, and keeps their exceptions apart.</summary>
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
