#nullable enable

namespace Cellmesh.State
{
    using System;
    using System.Collections.Generic;
    using System.Linq;

    /// <summary>Estimates how far the gate's clock is ahead of the local monotonic one, from the last few pongs.</summary>
    internal sealed class ServerClock
    {
        private const int PongsMax = 8;
        private readonly Queue<(long RoundTrip, long Offset)> pongs = new Queue<(long, long)>();
        private long offsetMicros;

        public TimeSpan? RoundTrip { get; private set; }

        public DateTimeOffset At(long nowMicros)
        {
            // The gate could claim any time, and a DateTimeOffset throws beyond its range.
            var microsMax = Micros.Of(DateTimeOffset.MaxValue - DateTimeOffset.UnixEpoch);
            return DateTimeOffset.UnixEpoch + Micros.ToTimeSpan(Math.Clamp(nowMicros + offsetMicros, 0, microsMax));
        }

        /// <summary>
        /// Starts the estimate afresh. Earlier pongs may be from another gate, or from before the device slept, which stops the
        /// local clock.
        /// </summary>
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

            // The estimate assumes that both ways took equally long. Its error is at most half the round trip, so the shortest
            // round trip gives the best estimate.
            offsetMicros = pongs.Aggregate((best, next) => next.RoundTrip <= best.RoundTrip ? next : best).Offset;
            RoundTrip = Micros.ToTimeSpan(roundTrip);
        }
    }
}
