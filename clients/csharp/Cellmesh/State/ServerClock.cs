#nullable enable

namespace Cellmesh.State
{
    using System;
    using System.Collections.Generic;
    using System.Linq;

    /// <summary>How far the gate's clock is ahead of the local, monotonic one.</summary>
    internal sealed class ServerClock
    {
        private const int PongsMax = 8;
        private readonly Queue<(long RoundTrip, long Offset)> pongs = new Queue<(long, long)>();
        private long offsetMicros;

        public TimeSpan? RoundTrip { get; private set; }

        public DateTimeOffset At(long nowMicros)
        {
            var last = (DateTimeOffset.MaxValue - DateTimeOffset.UnixEpoch).Ticks / 10;
            return DateTimeOffset.UnixEpoch.AddTicks(Math.Clamp(nowMicros + offsetMicros, 0, last) * 10);
        }

        /// <summary>Earlier pongs may be from another gate, or from before the device slept and the local clock stood still.</summary>
        public void TakeWelcome(ulong serverMicros, long arrivalMicros)
        {
            pongs.Clear();
            offsetMicros = (long)serverMicros - arrivalMicros;
        }

        public void TakePong(ulong serverMicros, long sentMicros, long arrivalMicros)
        {
            if (sentMicros < 0 || sentMicros > arrivalMicros) return;
            var roundTrip = arrivalMicros - sentMicros;
            if (pongs.Count == PongsMax) pongs.Dequeue();
            pongs.Enqueue((roundTrip, (long)serverMicros + roundTrip / 2 - arrivalMicros));
            offsetMicros = pongs.Aggregate((best, next) => next.RoundTrip <= best.RoundTrip ? next : best).Offset;
            RoundTrip = TimeSpan.FromTicks(roundTrip * 10);
        }
    }
}
