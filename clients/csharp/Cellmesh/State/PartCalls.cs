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

    /// <summary>The calls to one part: their numbers, those to send again after a resume, and who waits for a reply.</summary>
    internal sealed class PartCalls
    {
        /// <summary>A call that a crash has lost is never answered, so the numbers of those that timed out would pile up.</summary>
        private const int TimedOutMax = 1000;
        private readonly Queue<OutgoingCall> unconfirmed = new Queue<OutgoingCall>();
        private readonly SortedDictionary<ulong, Waiter> waiters = new SortedDictionary<ulong, Waiter>();

        /// <summary>Kept so that a late refusal is not taken for that of a call with no reply.</summary>
        private readonly SortedSet<ulong> timedOut = new SortedSet<ulong>();
        private ulong lastNumber;

        /// <summary>No connection has been given a call with a higher number, so such a call cannot have run.</summary>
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
                UnconfirmedBytes -= unconfirmed.Dequeue().Message.Length;
            }
            return before - unconfirmed.Count;
        }

        /// <summary>False if the call has timed out, so that its reply is to be dropped.</summary>
        public bool Settle(ulong number, out Waiter? waiter)
        {
            waiters.Remove(number, out waiter);
            return !timedOut.Remove(number);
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
