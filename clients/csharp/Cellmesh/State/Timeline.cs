#nullable enable

namespace Cellmesh.State
{
    using System;

    // Maps local time to the ticks of one space.
    //
    // Playback trails the frames by the gap between two of them, and by a margin for late ones that follows the jitter of their
    // arrivals. It waits for a late frame rather than extrapolate, and never runs backwards. All SDKs have the same rules, which
    // clients/vectors/playback.json checks.
    internal sealed class Timeline
    {
        private const double DelayTicksMin = 2;

        /// <summary>The delay is at most the longer of this and <see cref="DelayMicrosMax"/>.</summary>
        private const double DelayTicksMax = 12;
        private const double DelayMicrosMax = 500_000;

        /// <summary>The weight of each new frame in the moving average of arrival times.</summary>
        private const double ArrivalWeight = 0.1;

        /// <summary>The weight of each new frame in the moving average of the jitter.</summary>
        private const double JitterWeight = 1.0 / 16;

        /// <summary>The margin for late frames, in mean deviations of the arrival times.</summary>
        private const double JitterMargin = 3;

        /// <summary>Playback runs faster by at most this share while its delay shrinks.</summary>
        private const double CatchUpRate = 0.1;

        /// <summary>A frame this far off its time is a stall or a rollback, which smoothing would take too long to follow.</summary>
        private const double ResyncMicros = 500_000;
        private readonly double tickMicros;

        /// <summary>When the newest frame should have arrived, with jitter smoothed out.</summary>
        private double? newestAtMicros;

        /// <summary>The mean deviation of the arrival times.</summary>
        private double jitterMicros;
        private double delayTicks = DelayTicksMin;
        private double? drawn;

        public Timeline(SpaceInfo space)
        {
            tickMicros = 1e6 / space.TickHz;
            LongestDelayTicks = Math.Max(DelayTicksMax, DelayMicrosMax / tickMicros);
            Precision = space.Precision;
        }

        public double Precision { get; }
        public double LongestDelayTicks { get; }

        /// <summary>The tick of the newest frame.</summary>
        public ulong Newest { get; private set; }

        /// <summary>The tick of the frame before the newest. Until there is one, it equals <see cref="Newest"/>.</summary>
        public ulong Previous { get; private set; }

        /// <summary>The tick of the first frame, whose poses are drawn until playback has reached it.</summary>
        public ulong First { get; private set; }

        /// <summary>The fractional tick that playback has advanced to, or else the newest.</summary>
        public double Shown => drawn ?? Newest;

        public void Observe(ulong tick, long arrivalMicros)
        {
            Previous = newestAtMicros is null ? tick : Newest;
            Newest = tick;
            if (newestAtMicros is not double previousAtMicros)
            {
                newestAtMicros = arrivalMicros;
                First = tick;
                return;
            }

            double gap = Newest - Previous;
            var expectedAtMicros = previousAtMicros + gap * tickMicros;
            var latenessMicros = arrivalMicros - expectedAtMicros;
            if (Math.Abs(latenessMicros) > ResyncMicros)
            {
                newestAtMicros = arrivalMicros;
            }
            else
            {
                newestAtMicros = expectedAtMicros + latenessMicros * ArrivalWeight;
                jitterMicros += (Math.Abs(latenessMicros) - jitterMicros) * JitterWeight;
            }

            var margin = Math.Max(JitterMargin * jitterMicros / tickMicros, 1);
            var wanted = Math.Clamp(gap + margin, DelayTicksMin, LongestDelayTicks);
            delayTicks = Math.Max(wanted, delayTicks - gap * CatchUpRate);
        }

        public void Advance(long nowMicros)
        {
            if (newestAtMicros is not double atMicros) return;

            var due = Newest + (nowMicros - atMicros) / tickMicros - delayTicks;
            drawn = Math.Min(Math.Max(drawn ?? due, due), Newest);
        }
    }
}
