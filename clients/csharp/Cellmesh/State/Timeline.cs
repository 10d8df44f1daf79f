#nullable enable

namespace Cellmesh.State
{
    using System;

    /// <summary>Maps local time to the ticks of one space.</summary>
    internal sealed class Timeline
    {
        /// <summary>Playback trails the newest frame by this much, so that a frame that is a tick late goes unseen.</summary>
        private const double DelayTicks = 2;

        /// <summary>The weight of each new frame in the moving average of arrival times, which evens out jitter.</summary>
        private const double Smoothing = 0.1;

        /// <summary>A frame this far off its time is a stall or a rollback, which smoothing would take too long to follow.</summary>
        private const double ResyncMicros = 500_000;
        private readonly double tickMicros;

        /// <summary>The local time at which tick 0 would have arrived.</summary>
        private double originMicros = double.PositiveInfinity;

        public Timeline(SpaceInfo space)
        {
            tickMicros = 1e6 / space.TickHz;
            Precision = space.Precision;
        }

        public double Precision { get; }
        public ulong Newest { get; private set; }

        /// <summary>The fractional tick to draw.</summary>
        public double Shown { get; private set; } = double.NegativeInfinity;

        public void Observe(ulong tick, long arrivalMicros)
        {
            var origin = arrivalMicros - tick * tickMicros;
            if (Math.Abs(origin - originMicros) > ResyncMicros) originMicros = origin;
            else originMicros += (origin - originMicros) * Smoothing;
            Newest = tick;
        }

        /// <summary>Playback stops at the newest tick while a frame is late, and does not go back when that frame arrives.</summary>
        public void Advance(long nowMicros)
        {
            var due = (nowMicros - originMicros) / tickMicros - DelayTicks;
            Shown = Math.Min(Newest, Math.Max(Shown, due));
        }
    }
}
