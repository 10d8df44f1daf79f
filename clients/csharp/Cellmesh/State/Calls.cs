#nullable enable

namespace Cellmesh.State
{
    using System;
    using System.Collections.Generic;
    using System.Linq;
    using Cellmesh.Wire;

    /// <summary>The client's calls to all parts, with the limits and the timeouts that they share.</summary>
    internal sealed class Calls
    {
        /// <summary>A resume sends these all at once, and a gate closes the connection beyond 1,024 calls or 1 MiB.</summary>
        private const int UnconfirmedMax = 1000;
        private const int UnconfirmedBytesMax = 900_000;
        private readonly PartCalls[] parts = { new PartCalls(), new PartCalls(), new PartCalls() };
        private readonly int? ownPerSecond;
        private RateLimit rateLimit;
        private bool isConnected;

        /// <summary>No waiter's deadline is earlier, so that most polls need not look at any.</summary>
        private long nextDeadlineMicros = Waiter.Never;

        public Calls(int? ownPerSecond)
        {
            this.ownPerSecond = ownPerSecond;
            rateLimit = new RateLimit(0, ownPerSecond);
        }

        private IEnumerable<Waiter> Waiters => parts.SelectMany(calls => calls.Waiters.Values);

        /// <summary>All that may throw comes before the call takes its number, for a gap would close the connection.</summary>
        public byte[] Begin(Part part, uint turn, string name, Value args, Waiter? waiter, long nowMicros)
        {
            var calls = CallsTo(part);
            var message = ClientMessage.Call(part, calls.NextNumber, name, Packer.Pack(args), waiter is not null, turn);
            CheckRoom(name, message, nowMicros);

            calls.Add(new OutgoingCall(calls.NextNumber, name, message, waiter));
            if (isConnected)
            {
                calls.MarkAllWritten();
                waiter?.StartDefaultTimeout(nowMicros);
            }
            if (waiter is not null) nextDeadlineMicros = Math.Min(nextDeadlineMicros, waiter.DeadlineMicros);
            return message;
        }

        /// <summary>Returns the messages that a new connection begins with. The gate counts its rate afresh.</summary>
        public IEnumerable<byte[]> Connect(uint gatePerSecond, long nowMicros)
        {
            isConnected = true;
            rateLimit = new RateLimit(gatePerSecond, ownPerSecond);
            foreach (var calls in parts) calls.MarkAllWritten();
            foreach (var waiter in Waiters) waiter.StartDefaultTimeout(nowMicros);
            FindNextDeadline();
            return parts.SelectMany(calls => calls.Unconfirmed).Select(call => call.Message);
        }

        public void Interrupt()
        {
            isConnected = false;
            foreach (var waiter in Waiters) waiter.StopDefaultTimeout();
        }

        public void Confirm(Part part, ulong lastCall, long nowMicros)
        {
            if (part != Part.Watched) rateLimit.Charge(CallsTo(part).Confirm(lastCall), nowMicros);
        }

        /// <summary>False if the reply is to be dropped. A call that asked for no reply has no waiter.</summary>
        public bool Settle(Part part, ulong number, out Waiter? waiter)
        {
            waiter = null;
            return part != Part.Watched && CallsTo(part).Settle(number, out waiter);
        }

        public Waiter[] TakeOverdue(long nowMicros)
        {
            if (nowMicros < nextDeadlineMicros) return Array.Empty<Waiter>();
            var overdue = parts.SelectMany(calls => calls.TakeOverdue(nowMicros)).ToArray();
            FindNextDeadline();
            return overdue;
        }

        /// <summary>Gives up on a part's calls and returns them. Its next call has the number 1.</summary>
        public PartCalls Abandon(Part part, long nowMicros)
        {
            var abandoned = CallsTo(part);
            CallsTo(part) = new PartCalls();
            rateLimit.Charge(abandoned.Unconfirmed.Count, nowMicros);
            return abandoned;
        }

        private void CheckRoom(string name, byte[] message, long nowMicros)
        {
            if (message.Length > ClientMessage.BytesMax) throw RefusalException.NotSent("too_large", $"{name} is over 64 KiB.");
            var unconfirmed = parts.Sum(calls => calls.Unconfirmed.Count);
            var bytes = parts.Sum(calls => calls.UnconfirmedBytes) + message.Length;
            if (unconfirmed >= UnconfirmedMax || bytes > UnconfirmedBytesMax)
            {
                throw RefusalException.NotSent("too_many_calls", "Too many calls wait for the game.");
            }
            if (!rateLimit.AllowsCall(unconfirmed, nowMicros))
            {
                throw RefusalException.NotSent("too_many_calls", "Calls come faster than the gate allows.");
            }
        }

        private void FindNextDeadline()
        {
            nextDeadlineMicros = Waiter.Never;
            foreach (var waiter in Waiters) nextDeadlineMicros = Math.Min(nextDeadlineMicros, waiter.DeadlineMicros);
        }

        private ref PartCalls CallsTo(Part part) => ref parts[part - Part.Base];
    }
}
