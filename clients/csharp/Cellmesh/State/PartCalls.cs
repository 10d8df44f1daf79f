#nullable enable

namespace Cellmesh.State
{
    using System.Collections.Generic;
    using System.Linq;

    /// <summary>A call as it goes to the gate. One that asks for no reply has no waiter.</summary>
    internal sealed class OutgoingCall
    {
        public readonly ulong Number;
        public readonly string Name;
        public readonly byte[] Message;
        public readonly Waiter? Waiter;

        public OutgoingCall(ulong number, string name, byte[] message, Waiter? waiter)
        {
            Number = number;
            Name = name;
            Message = message;
            Waiter = waiter;
        }
    }

    /// <summary>The calls to one part. <see cref="Calls"/> lists the states of a call, and the invariants.</summary>
    internal sealed class PartCalls
    {
        /// <summary>Bounds <see cref="timedOut"/>. A number leaves it when its reply comes, which a crash may prevent.</summary>
        private const int TimedOutMax = 1000;
        private readonly Queue<OutgoingCall> unconfirmed = new Queue<OutgoingCall>();
        private readonly SortedDictionary<ulong, Waiter> waiters = new SortedDictionary<ulong, Waiter>();

        /// <summary>The calls that timed out. Their late refusals must not be reported again.</summary>
        private readonly SortedSet<ulong> timedOut = new SortedSet<ulong>();
        private ulong lastNumber;

        /// <summary>The number of the last call that was given to a connection. No later call can have run.</summary>
        private ulong lastWritten;

        public ulong NextNumber => lastNumber + 1;
        public IReadOnlyCollection<OutgoingCall> Unconfirmed => unconfirmed;
        public int UnconfirmedBytes { get; private set; }
        public IReadOnlyDictionary<ulong, Waiter> Waiters => waiters;

        public void Add(OutgoingCall call)
        {
            lastNumber = call.Number;
            unconfirmed.Enqueue(call);
            UnconfirmedBytes += call.Message.Length;
            if (call.Waiter is not null) waiters.Add(call.Number, call.Waiter);
        }

        public void MarkAllWritten() => lastWritten = lastNumber;

        /// <summary>What is known of a call that will get no reply.</summary>
        public CallOutcome OutcomeOf(ulong number) => number > lastWritten ? CallOutcome.NotRun : CallOutcome.Unknown;

        /// <summary>Returns how many calls are newly confirmed.</summary>
        public int Confirm(ulong lastCall)
        {
            var before = unconfirmed.Count;
            while (unconfirmed.TryPeek(out var call) && call.Number <= lastCall)
            {
                unconfirmed.Dequeue();
                UnconfirmedBytes -= call.Message.Length;
            }
            return before - unconfirmed.Count;
        }

        /// <summary>False if the call has timed out, so that its reply is to be dropped.</summary>
        public bool Settle(ulong number, out Waiter? waiter)
        {
            waiters.Remove(number, out waiter);
            var hadTimedOut = timedOut.Remove(number);
            return !hadTimedOut;
        }

        public List<Waiter> TakeOverdue(long nowMicros)
        {
            var overdue = new List<Waiter>();
            foreach (var (number, waiter) in waiters.Where(entry => entry.Value.DeadlineMicros <= nowMicros).ToList())
            {
                overdue.Add(waiter);
                waiters.Remove(number);
                timedOut.Add(number);
                if (timedOut.Count > TimedOutMax) timedOut.Remove(timedOut.Min);
            }
            return overdue;
        }
    }
}
