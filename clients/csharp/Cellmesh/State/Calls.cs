#nullable enable

namespace Cellmesh.State
{
    using System;
    using System.Collections.Generic;
    using System.Linq;
    using Cellmesh.Wire;

    // A client's calls to all parts, from Client.Call or Client.Send until their outcome is known.
    //
    // | State     | The call                                    | If it is abandoned now, its outcome is |
    // |-----------|---------------------------------------------|----------------------------------------|
    // | queued    | Has a number, and waits for a connection    | NotRun                                 |
    // | written   | Has been given to a connection              | Unknown                                |
    // | confirmed | Has run, says Frame.LastCall                | Unknown                                |
    // | settled   | Has had its reply, or the server's refusal  |                                        |
    // | timed out | Has failed as Unknown; its reply is dropped |                                        |
    //
    // Queued and written calls are "unconfirmed". The end of the session abandons every call, and a handover abandons those to
    // the cell and avatar parts. A call that asks for no reply is forgotten once it is confirmed.
    //
    // Invariants:
    // - The calls to each part are numbered 1, 2, 3 and so on, with no gap, or the gate would close the connection. So every
    //   check that may refuse a call comes before the call takes its number.
    // - A resume sends the unconfirmed calls again, with the same numbers, before any new call. The server skips those that it
    //   has run, so each call runs at most once.
    // - The unconfirmed calls always fit within what a gate takes at once.
    internal sealed class Calls
    {
        /// <summary>A resume sends all unconfirmed calls at once, and a gate closes the connection when over 1 MiB waits.</summary>
        private const int UnconfirmedBytesMax = 900_000;

        /// <summary>For the base, cell and avatar parts, in that order. A watched part takes no calls.</summary>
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

        /// <summary>Numbers a call, and keeps it until it is confirmed.</summary>
        public OutgoingCall Begin(Part part, uint turn, ulong drawnTick, string name, Value args, Waiter? waiter, long nowMicros)
        {
            var calls = CallsTo(part);
            var message = ClientMessage.Call(part, calls.NextNumber, name, Packer.Pack(args), waiter is not null, turn, drawnTick);
            CheckLimits(name, message, nowMicros);

            var call = new OutgoingCall(calls.NextNumber, name, message, waiter);
            calls.Add(call);
            if (isConnected)
            {
                calls.MarkAllWritten();
                waiter?.StartDefaultTimeout(nowMicros);
            }
            if (waiter is not null) nextDeadlineMicros = Math.Min(nextDeadlineMicros, waiter.DeadlineMicros);
            return call;
        }

        /// <summary>Call this at each Welcome. Returns the messages to send first on the new connection.</summary>
        public IEnumerable<byte[]> Connect(uint gatePerSecond, long nowMicros)
        {
            isConnected = true;
            // The gate counts each connection's messages from zero.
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

        private void CheckLimits(string name, byte[] message, long nowMicros)
        {
            if (message.Length > Limit.MessageBytes)
            {
                throw RefusalException.NotSent("too_large", $"{name} is over {Limit.MessageBytes / 1024} KiB.");
            }

            var unconfirmed = parts.Sum(calls => calls.Unconfirmed.Count);
            var bytes = parts.Sum(calls => calls.UnconfirmedBytes) + message.Length;
            if (unconfirmed >= Limit.UnconfirmedCalls || bytes > UnconfirmedBytesMax)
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
