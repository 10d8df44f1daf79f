#nullable enable

namespace Cellmesh.State
{
    using System;
    using System.Collections.Generic;
    using System.Linq;
    using Cellmesh.Wire;

    internal sealed class Waiter
    {
        public readonly Action<Value> Answer;
        public readonly Action<Exception> Fail;
        public long DeadlineMicros;

        public Waiter(Action<Value> answer, Action<Exception> fail, long deadlineMicros) =>
            (Answer, Fail, DeadlineMicros) = (answer, fail, deadlineMicros);
    }

    /// <summary>The client's calls: their numbers, those to send again after a resume, and who waits for a reply.</summary>
    internal sealed class Calls
    {
        /// <summary>A resume sends these all at once, and a gate closes the connection beyond 1,024 calls or 1 MiB.</summary>
        private const int UnconfirmedMax = 1000;
        private const int UnconfirmedBytesMax = 900_000;

        /// <summary>A gate's is 2,000, of which the hello and the pings need some.</summary>
        private const int BurstMax = 1900;
        private readonly Lane[] lanes = { new Lane(), new Lane(), new Lane() };
        private readonly long gapMicros;
        private long paidUntilMicros;
        private long nextDeadlineMicros = long.MaxValue;

        /// <summary>One message a second is a ping.</summary>
        public Calls(int perSecond) => gapMicros = (long)Math.Ceiling(1e6 / Math.Max(perSecond - 1.0, 0.1));

        private int UnconfirmedCount => lanes.Sum(lane => lane.Unconfirmed.Count);

        /// <summary>All that may throw comes before the call takes its number, for a gap would close the connection.</summary>
        public byte[] Begin(Part part, uint turn, string name, Value args, Waiter? waiter, long nowMicros)
        {
            var lane = LaneOf(part);
            var message = ClientMessage.Call(part, lane.LastNumber + 1, name, Packer.Pack(args), waiter is not null, turn);
            var paidUntil = Math.Max(paidUntilMicros, nowMicros) + gapMicros;
            if (message.Length > ClientMessage.BytesMax) throw new RefusalException("too_large", $"{name} is over 64 KiB.");
            if (UnconfirmedCount >= UnconfirmedMax || lanes.Sum(each => each.UnconfirmedBytes) + message.Length > UnconfirmedBytesMax)
            {
                throw new RefusalException("too_many_calls", "Too many calls wait for the game.");
            }
            if (paidUntil > nowMicros + gapMicros * BurstMax) throw new RefusalException("too_many_calls", "Calls come too fast.");

            paidUntilMicros = paidUntil;
            lane.Unconfirmed.Enqueue((++lane.LastNumber, message));
            lane.UnconfirmedBytes += message.Length;
            if (waiter is null) return message;
            lane.Waiters.Add(lane.LastNumber, waiter);
            nextDeadlineMicros = Math.Min(nextDeadlineMicros, waiter.DeadlineMicros);
            return message;
        }

        /// <summary>What a new connection begins with. The gate counts its rate afresh.</summary>
        public IEnumerable<byte[]> Resend(long nowMicros)
        {
            paidUntilMicros = nowMicros + gapMicros * UnconfirmedCount;
            return lanes.SelectMany(lane => lane.Unconfirmed).Select(call => call.Message);
        }

        public void Confirm(Part part, ulong lastCall)
        {
            if (part == Part.Watched) return;
            var lane = LaneOf(part);
            while (lane.Unconfirmed.TryPeek(out var call) && call.Number <= lastCall)
            {
                lane.UnconfirmedBytes -= lane.Unconfirmed.Dequeue().Message.Length;
            }
        }

        public Waiter? Settle(Part part, ulong number) =>
            part != Part.Watched && LaneOf(part).Waiters.Remove(number, out var waiter) ? waiter : null;

        /// <summary>They stay on the books, so that a late refusal is not taken for that of a call with no reply.</summary>
        public Waiter[] Overdue(long nowMicros)
        {
            if (nowMicros < nextDeadlineMicros) return Array.Empty<Waiter>();
            var overdue = new List<Waiter>();
            nextDeadlineMicros = long.MaxValue;
            foreach (var waiter in lanes.SelectMany(lane => lane.Waiters.Values))
            {
                if (waiter.DeadlineMicros <= nowMicros)
                {
                    waiter.DeadlineMicros = long.MaxValue;
                    overdue.Add(waiter);
                }
                nextDeadlineMicros = Math.Min(nextDeadlineMicros, waiter.DeadlineMicros);
            }
            return overdue.ToArray();
        }

        /// <summary>Gives up on a part's calls, and numbers them from 1 again.</summary>
        public IEnumerable<Waiter> Abandon(Part part)
        {
            var waiters = LaneOf(part).Waiters.Values;
            LaneOf(part) = new Lane();
            return waiters;
        }

        private ref Lane LaneOf(Part part) => ref lanes[part - Part.Base];

        private sealed class Lane
        {
            public readonly Queue<(ulong Number, byte[] Message)> Unconfirmed = new Queue<(ulong, byte[])>();
            public readonly SortedDictionary<ulong, Waiter> Waiters = new SortedDictionary<ulong, Waiter>();
            public ulong LastNumber;
            public int UnconfirmedBytes;
        }
    }
}
